export const STREAM_PREFIX = "perdure.";

const TASK_PREFIX = `${STREAM_PREFIX}task-`;

export const taskStream = (taskId: string): string => TASK_PREFIX + taskId;
export const blobStream = (name: string): string => `${STREAM_PREFIX}blob-${name}`;
export const ownerStream = (subjectRef: string): string => `${STREAM_PREFIX}subject-${subjectRef}`;

export function taskIdOf(stream: string): string | undefined {
  return stream.startsWith(TASK_PREFIX) ? stream.slice(TASK_PREFIX.length) : undefined;
}
export const RESTORES_STREAM = `${STREAM_PREFIX}log-restores`;

/** What follows the kind: for a delivery, its trigger and then its id. */
export function namesIn(stream: string): [string, string | undefined] {
  const [first = "", second] = stream.slice(stream.indexOf("-") + 1).split(".");
  return [first, second];
}

/** Whether a caller's text can be the name in a stream's. */
export const isName = (text: string): boolean => /^[\w-]{1,64}$/.test(text);

const FORK_PREFIX = "fork-";

/** A fork's id says that it is one, so that no other task's stream needs a look at its first event. */
export const forkId = (uuid: string): string => FORK_PREFIX + uuid;
export const isForkStream = (stream: string): boolean => stream.startsWith(TASK_PREFIX + FORK_PREFIX);
