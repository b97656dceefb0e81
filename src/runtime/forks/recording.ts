import type { Instant } from "../../domain/core/time.ts";
import { callKey } from "../../domain/forks/differences.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { findCall } from "../../domain/task/call-ids.ts";
import { type CallSummary, isCallEvent, isOpen, requestsCalls } from "../../domain/task/calls.ts";
import type { Fork } from "../../domain/task/fork.ts";
import { fold, type Task } from "../../domain/task/task.ts";
import type { Log } from "../log/log.ts";

/** How far a conversation has come: its answers, and the steps since the last of them. */
type ConversationPosition = [answers: number, steps: number];

export interface RecordedCall {
  call: CallSummary;
  /** The revisions of the events in which the call changed the workspace. */
  snapshots: number[];
}

/** What a parent did, by revision, from which a dry run takes its results. */
export interface Recording {
  /** The parent's calls by `callKey`, in order. */
  calls: Map<string, RecordedCall[]>;
  /** The messages after the fork point, each with the position at which the parent's model first saw it. */
  messages: { revision: number; seenAt: ConversationPosition }[];
  /** The revision of each reviewer's verdict after the fork. */
  verdicts: number[];
  /** When each step was requested, starting with the first step. */
  times: Instant[];
  parent: Task | undefined;
}

export const recordedKey = (revision: number): string => `recorded-${revision}`;

export const positionOf = ({ model }: Task): ConversationPosition => [model.answers, model.steps - model.answeredAt];

export async function readRecording(log: Log, { parent: from }: Fork): Promise<Recording> {
  const recording: Recording = { calls: new Map(), messages: [], verdicts: [], times: [], parent: undefined };
  const byId = new Map<string, RecordedCall>();
  let snapshots: number[] = [];
  for await (const page of from ? log.pages(taskStream(from.id), 0, from.recordedUpTo) : []) {
    for (const stored of page) {
      const event = log.traitsOf(stored.type).requestsCalls
        ? await log.openTaskEvent(stored)
        : log.peekTaskEvent(stored);
      const before = recording.parent;
      const task = fold(log.domain.features, before, event);
      const isLater = (revision: number) => revision > (from?.revision ?? 0);
      recording.parent = task;
      if (event.type === "ModelRequested" && before) {
        recording.times[event.data.step - 1] = event.at;
        const { unseen, notes } = before.conversation;
        const seenAt = positionOf(before);
        recording.messages.push(
          ...unseen
            .filter((revision) => isLater(revision) && !notes.includes(revision))
            .map((revision) => ({ revision, seenAt })),
        );
      } else if (requestsCalls(event)) {
        for (const call of task.calls.filter(({ requestRevision }) => requestRevision === event.revision)) {
          const key = callKey(event.content?.calls[call.index] ?? { name: "", arguments: "" });
          const entry = { call, snapshots: [] };
          byId.set(call.id, entry);
          if (!recording.calls.has(key)) recording.calls.set(key, []);
          recording.calls.get(key)?.push(entry);
        }
      } else if (log.traitsOf(event.type).accompaniesOutcome) {
        if (isLater(event.revision)) snapshots.push(event.revision);
      } else if (isCallEvent(event)) {
        const [entry, call] = [byId.get(event.data.call), findCall(task, event.data.call)];
        if (!entry || !call) continue;
        entry.call = call;
        if (!isOpen(call)) [entry.snapshots, snapshots] = [[...entry.snapshots, ...snapshots], []];
      } else if (
        (event.type === "VerificationPassed" || event.type === "VerificationFailed") &&
        before?.verification.checked?.reviewer &&
        isLater(event.revision)
      ) {
        recording.verdicts.push(event.revision);
      }
    }
  }
  return recording;
}
