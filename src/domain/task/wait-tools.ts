import { z } from "zod";
import { badInput } from "../core/errors.ts";
import { singleLine } from "../core/text.ts";
import { CENTURY_MS, type Instant, parseDuration } from "../core/time.ts";
import { taskTool } from "./builtin.ts";
import type { NewTaskEvent } from "./events.ts";
import type { InlineCall } from "./inline-calls.ts";
import type { Wait } from "./waits.ts";

const duration = z.string().describe('Such as "90s", "1h 30m" or "2 days".');

export const ASK_PERSON = taskTool(
  "Ask the user a question, and wait for the answer.",
  z.strictObject({ question: z.string().trim().min(1).max(8000), timeout: duration.optional() }),
);

export const SLEEP = taskTool(
  "Wait for a duration, or until a time. Give one of the two.",
  z.strictObject({
    duration: duration.optional(),
    until: z.string().describe("Such as 2031-01-31T09:00:00Z.").optional(),
  }),
);

const signalName = z.string().min(1).max(200);

const waitForSignalSpec = taskTool(
  "Wait for a named signal from outside, and get its payload. One that came earlier counts.",
  z.strictObject({
    name: signalName,
    /** Further names, of which any will do. Only a workflow's code is offered this. */
    or: z.array(signalName).max(100).optional(),
    timeout: duration.optional(),
  }),
);

export const WAIT_FOR_SIGNAL = { ...waitForSignalSpec, tailored: true } as const;

/** The built-in tools that only wait. `flow.sleep`, `flow.signal` and `flow.ask` are calls to these. */
export const WAIT_TOOL_NAMES = ["sleep", "wait_for_signal", "ask_person"];

export function beginWait(
  call: string,
  wait: Pick<Wait, "reason"> & Partial<Pick<Wait, "until" | "signal" | "or">>,
  text?: string,
): NewTaskEvent {
  return {
    type: "WaitBegan",
    data: { call, until: null, signal: null, ...wait },
    content: text === undefined ? null : { text },
  };
}

export const askPerson =
  (call: string, { question, timeout }: z.infer<typeof ASK_PERSON.input>): InlineCall =>
  (_task, { now }) => ({ events: [beginWait(call, { reason: "INPUT", until: instantIn(now, timeout) }, question)] });

/** `keyOf` gives what a signal's name is matched by. */
export const waitForSignal =
  (
    call: string,
    { name, or, timeout }: z.infer<typeof WAIT_FOR_SIGNAL.input>,
    keyOf: (name: string) => string,
  ): InlineCall =>
  (_task, { now }) => {
    const wait = {
      reason: "SIGNAL",
      until: instantIn(now, timeout),
      signal: keyOf(name),
      ...(or && { or: or.map(keyOf) }),
    } as const;
    return { events: [beginWait(call, wait, [name, ...(or ?? [])].join('" or "'))] };
  };

export const sleepFor =
  (call: string, { duration, until }: z.infer<typeof SLEEP.input>): InlineCall =>
  (_task, { now }) => {
    if (!duration === !until) throw badInput("Give either duration or until.");
    return {
      events: [beginWait(call, { reason: "TIMER", until: until ? instantOf(until) : instantIn(now, duration) })],
    };
  };

export function instantIn(now: Instant, duration: string | undefined): Instant | null {
  if (!duration) return null;
  const ms = parseDuration(duration);
  if (ms === undefined || ms > CENTURY_MS)
    throw badInput(`"${singleLine(duration, 80)}" is not a duration such as "90s" or "2 days".`);
  return now + ms;
}

/** The text must have a zone, since a local time would mean something else on each worker. */
export function instantOf(text: string): Instant {
  const instant = /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(text) ? Date.parse(text) : Number.NaN;
  if (Number.isNaN(instant))
    throw badInput(`"${singleLine(text, 80)}" is not a time with its zone, such as 2031-01-31T09:00:00Z.`);
  return instant;
}
