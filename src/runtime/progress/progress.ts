import { speakerOf } from "../../domain/agent/speaker.ts";
import { badInput } from "../../domain/core/errors.ts";
import { textIn } from "../../domain/log/describe-event.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { Call } from "../../domain/task/calls.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { kindOf } from "../../domain/task/fork.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Deltas, Draft } from "../agent/deltas.ts";
import type { TaskMessage } from "../agent/reader.ts";
import type { Clock } from "../core/clock.ts";
import { readAhead } from "../core/iterables.ts";
import { Notifier } from "../core/notifier.ts";
import { forFolding, noSuchTask } from "../task/folding.ts";
import type { TaskCall } from "../task/timeline.ts";
import { Family, type FamilyDeps, type Pending } from "./family.ts";

/** A piece of a draft, or the news that the draft will never be a message. */
export interface Delta extends Draft {
  taskId: string;
  offset: number;
  withdrawn: boolean;
}

/** One update for somebody who follows a task. */
export interface Progress {
  /** How far the task's stream has been told. */
  revision: number;
  /** What the event at that revision said, and the calls that it changed. */
  message?: TaskMessage | undefined;
  calls: TaskCall[];
  /** The draft that the message takes the place of, if any of it has reached this process. */
  replaces?: number | undefined;
  /** The revision of the answer that has just failed verification. */
  rejected?: number | undefined;
  /** The present, which is told only once the past has been. */
  now?: { task: Task; pending: Pending };
  delta?: Delta | undefined;
}

interface ProgressDeps extends FamilyDeps {
  deltas: Deltas;
  clock: Clock;
}

/** Puts a task's messages, calls, state and drafts in one order. What comes from the log is the same for every follower. */
export class TaskProgress {
  constructor(private readonly deps: ProgressDeps) {}

  /** With no `after`, it begins at the present and leaves `now` out. It runs until the signal aborts. */
  async *follow(id: string, after: number | undefined, signal: AbortSignal): AsyncGenerator<Progress> {
    const { tasks, feed, deltas, clock } = this.deps;
    const head = await tasks.load(id);
    if (!head) throw noSuchTask(id);
    const latest = head.task;
    const from = after ?? latest.revision;
    if (from > latest.revision) throw badInput(`Task ${id} has no revision ${from}. Its last is ${latest.revision}.`);
    let folded = from === latest.revision ? head : from < 0 ? undefined : await tasks.loadOfAnyAgent(id, from);

    const notifier = new Notifier(clock);
    const pages = feed.follow(taskStream(id), from + 1, signal);
    const nextPage = readAhead(pages, notifier.notify);
    const { draft, stop } = deltas.follow(id, notifier.notify);
    const family = new Family(this.deps, notifier.notify);
    // A follower who comes back may hold a part of the draft that was in flight, so that one counts as begun.
    let sent = { revision: (after !== undefined && folded?.task.model.inFlight) || -1, length: 0 };
    let told = { revision: -1, standing: "" };
    try {
      while (!signal.aborted) {
        const page = nextPage();
        for (const stored of page ?? []) {
          const before = folded?.task;
          const event = await forFolding(tasks.log, stored);
          folded = await tasks.advance(id, folded, event);
          const progress = this.toldBy(event, { before, after: folded.task, latest }, sent.revision, draft.revision);
          if (progress) yield progress;
        }
        const task = folded?.task;
        if (task && task.revision >= latest.revision) {
          const { revision } = task;
          if (after !== undefined && (revision !== told.revision || family.hasChanged)) {
            const pending = await family.pendingOf(task);
            const standing = JSON.stringify({
              ...pending,
              approvals: pending.approvals.map((call) => call.taskId + standingOf(call)),
            });
            if (revision !== told.revision || standing !== told.standing)
              yield { revision, calls: [], now: { task, pending } };
            told = { revision, standing };
          }
          const offset = sent.revision === draft.revision ? sent.length : 0;
          // Models put blank lines before their calls, and those are no reply.
          if (
            draft.revision === task.model.inFlight &&
            draft.text.length > offset &&
            (offset > 0 || draft.text.trim())
          ) {
            sent = { revision: draft.revision, length: draft.text.length };
            const piece = { revision: draft.revision, offset, text: draft.text.slice(offset) };
            yield { revision, calls: [], delta: { ...piece, taskId: id, withdrawn: false } };
          }
        }
        if (!page) await notifier.wait(Infinity, signal);
      }
    } finally {
      stop();
      family.stop();
      // It may hold a page that was never taken, and would then not notice the signal.
      void pages.return(undefined);
    }
  }

  /** Only the drafts. A reply may be logged before its last pieces arrive, and those are then taken from the log. */
  async *deltas(id: string, signal: AbortSignal): AsyncGenerator<Delta> {
    let shown: Draft = { revision: -1, text: "" };
    for await (const { delta, message, replaces: revision } of this.follow(id, undefined, signal)) {
      if (delta) {
        shown = { revision: delta.revision, text: (delta.offset > 0 ? shown.text : "") + delta.text };
        yield delta;
      } else if (message && revision !== undefined) {
        const whole = textIn((await this.deps.reader.eventAt(id, message.revision))?.content) ?? "";
        const begun = shown.revision === revision ? shown.text : "";
        const text = whole.startsWith(begun) ? whole.slice(begun.length) : "";
        if (text !== "") yield { taskId: id, revision, offset: begun.length, text, withdrawn: false };
      }
    }
  }

  /** `sent` and `heard` are the revisions of the last draft that the follower, and this process, have had some of. */
  private toldBy(
    event: TaskEvent,
    { before, after, latest }: { before: Task | undefined; after: Task; latest: Task },
    sent: number,
    heard: number,
  ): Progress | undefined {
    const message = messageIn(event, latest);
    const calls = this.changedCalls(before, after, latest);
    const ended = (before?.model.inFlight !== after.model.inFlight && before?.model.inFlight) || undefined;
    const withdrawal = { taskId: latest.id, revision: sent, offset: 0, text: "", withdrawn: true };
    const delta = ended === sent && !message ? withdrawal : undefined;
    const answer = after.conversation.replyRevision;
    const rejected =
      event.type === "VerificationFailed" && answer === before?.model.step?.revision ? answer : undefined;
    if (!message && calls.length === 0 && !delta && rejected === undefined) return undefined;
    const replaces = message && (ended === sent || ended === heard) ? ended : undefined;
    return { revision: event.revision, message, calls, delta, rejected, replaces };
  }

  private changedCalls(before: Task | undefined, { calls }: Task, latest: Task): TaskCall[] {
    if (calls === before?.calls) return [];
    const isShown = (call: Call) => this.deps.reader.shows(latest, call);
    const earlier = new Set(before?.calls.filter(isShown).map(standingOf));
    return calls
      .filter((call) => isShown(call) && !earlier.has(standingOf(call)))
      .map((call) => ({ ...call, taskId: latest.id, kind: kindOf(latest) }));
  }
}

const standingOf = ({ id, status, version, approvals }: Omit<TaskCall, "taskId">) =>
  `${id} ${status} ${version} ${approvals.length}`;

/** A fork's goal takes the place of the first message. */
function messageIn(event: TaskEvent, { id: taskId, goalRevision }: Task): TaskMessage | undefined {
  const role = event.type === "TaskForked" ? null : speakerOf(event);
  const revision = event.type === "TaskStarted" ? goalRevision : event.revision;
  return role ? { taskId, revision, role, at: event.at } : undefined;
}
