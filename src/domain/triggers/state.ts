import type { Json, JsonObject } from "../core/json.ts";
import { sameJson } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import type { DigestChanges, Firing, TriggerEvent, TriggerRules } from "./events.ts";

export interface Trigger {
  rules: TriggerRules;
  /** Null once its subject has been erased. */
  goal: string | null;
  input: Json | undefined;
  context: Json;
  revision: number;
  removed: boolean;
  paused: boolean;
  /** When its schedule or source was set. An interval counts from here, and tasks that ended earlier do not fire it. */
  since: Instant;
  /** Every instant up to here has been fired, skipped or missed. */
  cursor: Instant;
  /** Runs that failed before this instant do not count toward `maxFailures`. */
  failuresCountFrom: Instant;
  last: Firing | null;
  /** `idle` counts the checks in a row that found no work, and `errors` the checks or polls in a row that failed. */
  idle: number;
  errors: number;
  problem: string | null;
  /** The digest of each entry at a watcher's last poll. It is null before the first. */
  seen: ReadonlyMap<string, string> | null;
  /** The changes that a watcher has seen and no run has been given, oldest first. */
  queue: readonly JsonObject[];
}

export function evolveTrigger(before: Trigger | undefined, event: TriggerEvent): Trigger {
  if (event.type === "TriggerDefined") return defined(before, event);
  if (!before) throw new Error(`A trigger's stream cannot begin with ${event.type}.`);
  const trigger = { ...before, revision: event.revision };
  const passed = (...instants: (Instant | null)[]) =>
    Math.max(trigger.cursor, ...instants.map((instant) => instant ?? 0));
  switch (event.type) {
    case "TriggerPaused":
      return { ...trigger, paused: true, problem: event.content?.message ?? null };
    case "TriggerResumed":
      return { ...trigger, ...NO_FAILURES, paused: false, cursor: passed(event.at), failuresCountFrom: event.at };
    case "TriggerRemoved":
      return { ...trigger, removed: true };
    case "TriggerFired": {
      const fired = { ...trigger, last: event, cursor: passed(event.data.instant), idle: 0 };
      if (event.data.reason === "deliveries") return fired;
      const queue = [...trigger.queue.slice(event.data.dequeued ?? 0), ...(event.content?.queued ?? [])];
      return { ...fired, ...NO_FAILURES, seen: withDigestChanges(trigger, event.content?.seen), queue };
    }
    case "TriggerSkipped": {
      const { reason, instant, sleepUntil } = event.data;
      const skipped = { ...trigger, cursor: passed(instant, sleepUntil && sleepUntil - 1) };
      if (reason === "idle") return { ...skipped, ...NO_FAILURES, idle: trigger.idle + 1 };
      return event.content ? { ...skipped, errors: trigger.errors + 1, problem: event.content.message } : skipped;
    }
    case "TriggerMissed":
      return { ...trigger, cursor: passed(event.data.last) };
    case "SourceObserved":
      return {
        ...trigger,
        ...NO_FAILURES,
        seen: withDigestChanges(trigger, event.content?.seen ?? []),
        queue: [...trigger.queue, ...(event.content?.queued ?? [])],
      };
  }
}

const NO_FAILURES = { idle: 0, errors: 0, problem: null };

/** A trigger keeps its place in its schedule through any change but one to the schedule. */
function defined(
  before: Trigger | undefined,
  { data: rules, content, at, revision }: Extract<TriggerEvent, { type: "TriggerDefined" }>,
): Trigger {
  const kept = before?.removed === false ? before : undefined;
  // Text that was logged for one subject must not reach another's runs, or a snapshot under another's key.
  const isSameSubject = before?.rules.subjectRef === rules.subjectRef;
  const last = before?.last ?? null;
  const { since, cursor, seen } =
    kept && isSameTiming(kept.rules, rules) ? kept : { since: at, cursor: at, seen: null };
  return {
    ...NO_FAILURES,
    rules,
    goal: content?.goal ?? null,
    input: content?.input,
    context: content?.context ?? null,
    revision,
    removed: false,
    paused: kept?.paused ?? false,
    problem: kept?.paused && isSameSubject ? kept.problem : null,
    since,
    cursor,
    seen,
    queue: kept && isSameSubject && rules.source !== null ? kept.queue : [],
    failuresCountFrom: at,
    last: last && !isSameSubject ? { ...last, content: null } : last,
  };
}

export function isSameTiming(a: TriggerRules, b: TriggerRules): boolean {
  const timing = ({ kind, cron, everyMs, at, timeZone, source, subjectRef, after }: TriggerRules) =>
    source === null ? [kind, cron, everyMs, at, timeZone, after] : [source, subjectRef];
  return sameJson(timing(a), timing(b));
}

function withDigestChanges({ seen }: Trigger, changes: DigestChanges | undefined): Trigger["seen"] {
  if (!changes || (seen && changes.length === 0)) return seen;
  const after = new Map(seen);
  for (const [key, digest] of changes) {
    if (digest === null) after.delete(key);
    else after.set(key, digest);
  }
  return after;
}
