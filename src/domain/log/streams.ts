export const STREAM_PREFIX = "perdure.";

const TASK_PREFIX = `${STREAM_PREFIX}task-`;

export const taskStream = (taskId: string): string => TASK_PREFIX + taskId;
export const agentStream = (version: string): string => `${STREAM_PREFIX}agent-${version}`;
export const blobStream = (name: string): string => `${STREAM_PREFIX}blob-${name}`;
export const ownerStream = (subjectRef: string): string => `${STREAM_PREFIX}subject-${subjectRef}`;

export function taskIdOf(stream: string): string | undefined {
  return stream.startsWith(TASK_PREFIX) ? stream.slice(TASK_PREFIX.length) : undefined;
}

const TRIGGER_PREFIX = `${STREAM_PREFIX}trigger-`;

export const triggerStream = (name: string): string => TRIGGER_PREFIX + name;
export const deliveryStream = (trigger: string, id: string): string => `${TRIGGER_PREFIX}${trigger}.${id}`;
export const SEALS_STREAM = `${STREAM_PREFIX}audit-seals`;
export const RESTORES_STREAM = `${STREAM_PREFIX}log-restores`;
export const trailStream = (day: string): string => `${STREAM_PREFIX}audit-${day}`;
export const memoryStream = (name: string): string => `${STREAM_PREFIX}memory-${name}`;
export const consolidationStream = (agent: string): string => `${STREAM_PREFIX}consolidation-${agent}`;
export const followUpStream = (id: string): string => `${STREAM_PREFIX}followup-${id}`;
export const notificationStream = (id: string): string => `${STREAM_PREFIX}notification-${id}`;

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
export const evaluationStream = (id: string): string => `${STREAM_PREFIX}evaluation-${id}`;
