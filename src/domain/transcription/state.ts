import { NO_ATTEMPTS, type RetryState, withRetry } from "../agent/model.ts";
import type { Attachment } from "../task/attachments.ts";
import { attachmentsIn, isAudio } from "../task/attachments.ts";
import type { EventAt } from "../task/call-payloads.ts";
import type { TaskEvent } from "../task/events.ts";
import type { Task } from "../task/task.ts";

/** The attempts that it counts are those at the present recording. */
export interface Transcription extends RetryState {
  /** The latest recordings that have been dealt with, each with the revision of its transcript or its last failure. */
  done: readonly { file: string; revision: number; hasFailed: boolean }[];
  /** The recording for which the task was last paused. */
  pausedFor: string | null;
}

export const NO_TRANSCRIPTION: Transcription = { ...NO_ATTEMPTS, done: [], pausedFor: null };

/** This is more than one step can bring, and as many as there are messages that a request can show again. */
const KEPT_MAX = 3000;

export function evolveTranscription(state: Transcription, event: TaskEvent): Transcription {
  const finished = (file: string) => ({
    ...NO_ATTEMPTS,
    pausedFor: null,
    done: [...state.done, { file, revision: event.revision, hasFailed: event.type === "TranscriptionFailed" }].slice(
      -KEPT_MAX,
    ),
  });
  switch (event.type) {
    case "TranscriptionRequested":
      return { ...state, attempts: state.attempts + 1, retryAt: null };
    case "AudioTranscribed":
      return finished(event.data.file);
    case "TranscriptionFailed": {
      const { file, final, retry, status } = event.data;
      if (final) return finished(file);
      if (!retry) return { ...state, ...NO_ATTEMPTS, pausedFor: file };
      return withRetry(state, retry, status, event.at);
    }
    case "TaskResumed":
    case "TaskForked":
      return { ...state, ...NO_ATTEMPTS };
    default:
      return state;
  }
}

export const transcriptRevision = ({ transcription }: Task, { id }: Attachment): number | undefined =>
  transcription.done.findLast(({ file }) => file === id)?.revision;

/** The first recording that the next request would show, and that has no transcript yet. One that is sent again is tried again. */
export function nextRecording(task: Task, eventAt: EventAt): Attachment | undefined {
  const isDone = ({ id }: Attachment, cameAt: number) =>
    task.transcription.done.some(({ file, revision, hasFailed }) => file === id && (!hasFailed || revision > cameAt));
  const calls = task.calls.filter(({ step }) => step === task.model.step?.number);
  return [...calls.flatMap(({ outcomeRevision }) => outcomeRevision ?? []), ...task.conversation.unseen]
    .flatMap((revision) => attachmentsIn(eventAt(revision)).filter((file) => isAudio(file) && !isDone(file, revision)))
    .at(0);
}

/** The revisions of the transcripts of an event's recordings. */
export function transcriptsOf(task: Task, event: TaskEvent | undefined): number[] {
  return attachmentsIn(event).flatMap((file) => transcriptRevision(task, file) ?? []);
}
