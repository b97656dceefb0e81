import { PerdureError } from "../../errors.ts";
import type { Json } from "../../json.ts";
import { isoTime } from "../../time.ts";
import { about, requireCall } from "../calls/identity.ts";
import { type KnownOutcome, settled } from "../calls/outcomes.ts";
import { requireOpen } from "../lifecycle/commands.ts";
import type { Command } from "../task.ts";
import { answerTo } from "./state.ts";

const PENDING_SIGNALS_MAX = 1000;
const NAME_MAX_CHARS = 200;

export interface Signal {
  name: string;
  /** Derived from the name. */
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
      throw new PerdureError("BAD_USER_INPUT", `A signal's name has 1 to ${NAME_MAX_CHARS} characters.`);
    }
    const isAwaited = task.waits.open.some((wait) => wait.signal === signal && answerTo(task, wait) === undefined);
    if (task.waits.signals.length >= PENDING_SIGNALS_MAX && !isAwaited) {
      throw new PerdureError(
        "LIMIT_EXCEEDED",
        `Task ${task.id} holds ${PENDING_SIGNALS_MAX} signals that it has not waited for.`,
      );
    }
    return [{ type: "SignalReceived", data: { signal, key }, content: { name, payload } }];
  };

export const endWait =
  (id: string): Command =>
  (task, { now }) => {
    const wait = task.waits.open.find(({ call }) => call === id);
    if (!wait) return [];
    const call = requireCall(task, id);
    const source = answerTo(task, wait);
    if (source !== undefined) return [{ type: "WaitAnswered", data: { ...about(call), source }, content: null }];
    if (wait.until === null || wait.until > now) return [];
    const outcome: KnownOutcome =
      wait.reason === "TIMER"
        ? { kind: "succeeded", result: `It is now ${isoTime(now)}.` }
        : {
            kind: "failed",
            message: `No ${wait.reason === "INPUT" ? "answer" : "signal"} came by ${isoTime(wait.until)}.`,
          };
    return [settled(call, call.attempt, outcome)];
  };
