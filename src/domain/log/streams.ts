export const STREAM_PREFIX = "perdure.";

const TASK_PREFIX = `${STREAM_PREFIX}task-`;

export const taskStream = (taskId: string): string => TASK_PREFIX + taskId;
export const agentStream = (version: string): string => `${STREAM_PREFIX}agent-${version}`;
export const blobStream = (name: string): string => `${STREAM_PREFIX}blob-${name}`;
export const subjectStream = (subjectRef: string): string => `${STREAM_PREFIX}subject-${subjectRef}`;

export function taskIdOf(stream: string): string | undefined {
  return stream.startsWith(TASK_PREFIX) ? stream.slice(TASK_PREFIX.length) : undefined;
}
