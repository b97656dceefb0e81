import { badInput, PerdureError } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import { memoize } from "../core/memoize.ts";
import { singleLine } from "../core/text.ts";
import { isoTime } from "../core/time.ts";
import { type KnownOutcome, outcomeEvent } from "./call-attempts.ts";
import { callRef, requireCall } from "./call-ids.ts";
import type { Call } from "./calls.ts";
import { isCallEvent } from "./calls.ts";
import type { EventOf, TaskEvent } from "./events.ts";
import { requireOpen } from "./lifecycle.ts";
import type { Command, Task } from "./task.ts";

export type Wait = EventOf<"WaitBegan">["data"] & {
  revision: number;
  text: string | null;
  /** The revision of a message that named this question. */
  answer?: number;
};

export interface Waits {
  open: readonly Wait[];
  /** Signals that no wait has taken yet, oldest first. */
  signals: readonly { signal: string; revision: number }[];
  /** The revision of each signal that came with an idempotency key. */
  keys: Readonly<Record<string, number>>;
}

export const NO_WAITS: Waits = { open: [], signals: [], keys: {} };

/** `calls` are the task's calls after the event. A wait lasts as long as its call runs. */
export function evolveWaits(waits: Waits, event: TaskEvent, calls: readonly Call[]): Waits {
  const { revision } = event;
  if (event.type === "WaitBegan") {
    return {
      ...waits,
      open: [...waits.open, { ...event.data, revision, text: event.content && singleLine(event.content.text, 200) }],
    };
  }
  if (event.type === "SignalReceived") {
    const { signal, key } = event.data;
    const keys = key ? { ...waits.keys, [key]: revision } : waits.keys;
    return { ...waits, signals: [...waits.signals, { signal, revision }], keys };
  }
  if (waits.open.length === 0) return waits;
  if (event.type === "MessageReceived") {
    const { question } = event.data;
    return {
      ...waits,
      open: waits.open.map((wait) => (wait.revision === question ? { ...wait, answer: revision } : wait)),
    };
  }
  const taken = event.type === "WaitAnswered" ? event.data.source : undefined;
  // A workflow can have a thousand waits, and only these events can end one.
  const mayEnd = (isCallEvent(event) && waitOf(waits, event.data.call)) || event.type === "TaskCancelled";
  if (!mayEnd) return waits;
  const running = new Set(calls.flatMap(({ id, status }) => (status === "RUNNING" ? id : [])));
  return {
    ...waits,
    open: waits.open.filter((wait) => running.has(wait.call)),
    signals: waits.signals.filter((signal) => signal.revision !== taken),
  };
}

const byCall = memoize((open: Waits["open"]) => new Map(open.map((wait) => [wait.call, wait])));

export const waitOf = ({ open }: Waits, call: string): Wait | undefined =>
  open.length === 0 ? undefined : byCall(open).get(call);

export function waitsFor(task: Task, reason: Wait["reason"]): Wait[] {
  return task.waits.open.filter((wait) => wait.reason === reason && answerTo(task, wait) === undefined);
}

const takes = (wait: Wait, signal: string) => wait.signal === signal || wait.or?.includes(signal) === true;

/** The revision of what ends the wait, if it has come. A signal may come early; an answer must follow its question. */
export function answerTo(task: Task, wait: Wait): number | undefined {
  if (wait.reason !== "INPUT") return task.waits.signals.find(({ signal }) => takes(wait, signal))?.revision;
  return task.features.reduce((answer, feature) => answer ?? feature.answerTo?.(task, wait), wait.answer);
}

/** Whether a worker is running the call. A call that only waits needs no worker. */
export function isExecuting(task: Task, call: Call): boolean {
  return call.status === "RUNNING" && !waitOf(task.waits, call.id);
}

export const endWait =
  (id: string): Command =>
  (task, { now }) => {
    const wait = waitOf(task.waits, id);
    if (!wait) return [];
    const call = requireCall(task, id);
    const source = answerTo(task, wait);
    if (source !== undefined) return [{ type: "WaitAnswered", data: { ...callRef(call), source }, content: null }];
    if (wait.until === null || wait.until > now) return [];
    const outcome: KnownOutcome =
      wait.reason === "TIMER"
        ? { kind: "succeeded", result: `It is now ${isoTime(now)}.` }
        : {
            kind: "failed",
            message: `No ${wait.reason === "INPUT" ? "answer" : "signal"} came by ${isoTime(wait.until)}.`,
          };
    return [outcomeEvent(call, call.attempt, outcome)];
  };

const PENDING_SIGNALS_MAX = 1000;
const NAME_MAX_CHARS = 200;

export interface Signal {
  name: string;
  /** A digest of the name, since the name itself is content. */
  signal: string;
  payload: Json;
  key: string | null;
}

/** A signal is kept until a wait takes it, so one that comes before its wait is not lost. */
export const signalTask =
  ({ name, signal, payload, key }: Signal): Command =>
  (task) => {
    if (key !== null && task.waits.keys[key] !== undefined) return [];
    requireOpen(task, "send a signal");
    if (name === "" || name.length > NAME_MAX_CHARS) {
      throw badInput(`A signal's name has 1 to ${NAME_MAX_CHARS} characters.`);
    }
    const isAwaited = task.waits.open.some((wait) => takes(wait, signal) && answerTo(task, wait) === undefined);
    if (task.waits.signals.length >= PENDING_SIGNALS_MAX && !isAwaited) {
      throw new PerdureError(
        "LIMIT_EXCEEDED",
        `Task ${task.id} holds ${PENDING_SIGNALS_MAX} signals that it has not waited for.`,
      );
    }
    return [{ type: "SignalReceived", data: { signal, key }, content: { name, payload } }];
  };
