export const STREAM_PREFIX = "perdure.";

const TASK_PREFIX = `${STREAM_PREFIX}task-`;

export const taskStream = (taskId: string): string => TASK_PREFIX + taskId;
export const blobStream = (name: string): string => `${STREAM_PREFIX}blob-${name}`;
export const ownerStream = (subjectRef: string): string => `${STREAM_PREFIX}subject-${subjectRef}`;

export function taskIdOf(stream: string): string | undefined {
  return stream.startsWith(TASK_PREFIX) ? stream.slice(TASK_PREFIX.length) : undefined;
}
export const RESTORES_STREAM = `${STREAM_PREFIX}log-restores`;

/** Splits out the names that follow a stream's kind. For a delivery, they are its trigger and its id. */
export function namesIn(stream: string): [string, string | undefined] {
  const [first = "", second] = stream.slice(stream.indexOf("-") + 1).split(".");
  return [first, second];
}

/** Whether a caller's text is safe to use as part of a stream's name. */
export const isName = (text: string): boolean => /^[\w-]{1,64}$/.test(text);

const FORK_PREFIX = "fork-";

/** A fork's id has a prefix, so that its stream can be recognised without reading the first event. */
export const forkId = (uuid: string): string => FORK_PREFIX + uuid;
export const isForkStream = (stream: string): boolean => stream.startsWith(TASK_PREFIX + FORK_PREFIX);
