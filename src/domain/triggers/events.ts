import { z } from "zod";
import { briefingSchema } from "../agent/briefing.ts";
import { json, jsonObject } from "../core/json.ts";
import { counted } from "../core/text.ts";
import { type EventIn, eventType, explanation, type NewEvent, noContent } from "../log/event-type.ts";
import { namesIn } from "../log/streams.ts";
import { ENDINGS, PRIORITIES } from "../task/events.ts";
import { deliveryStream } from "./streams.ts";

const TRIGGER_KINDS = ["CRON", "INTERVAL", "ONCE", "WEBHOOK", "FILES", "URL", "TASK_END"] as const;
export const MISSED_POLICIES = ["once", "skip", "all"] as const;
export const OVERLAP_POLICIES = ["skip", "wait", "allow"] as const;

const rulesSchema = z.object({
  kind: z.enum(TRIGGER_KINDS),
  fromConfig: z.boolean(),
  agent: z.string(),
  subjectRef: z.string().nullable(),
  priority: z.enum(PRIORITIES),
  cron: z.string().nullable(),
  /** The interval of the schedule or, for a watcher, of its polls. */
  everyMs: z.int().nullable(),
  at: z.number().nullable(),
  timeZone: z.string(),
  /** `from` and `to` are minutes of the day, and `days` count from Sunday as 0. */
  hours: z.object({ from: z.int(), to: z.int(), days: z.array(z.int()) }).nullable(),
  missed: z.enum(MISSED_POLICIES),
  graceMs: z.int(),
  overlap: z.enum(OVERLAP_POLICIES),
  stalledAfterMs: z.int(),
  /** Set only for a heartbeat. It is the longest pause between checks that find no work. */
  maxSleepMs: z.int().nullable(),
  /** A digest of the source that a watcher polls. */
  source: z.string().nullable(),
  after: z.object({ agent: z.string().nullable(), endings: z.array(z.enum(ENDINGS)) }).nullable(),
  minGapMs: z.int(),
  batch: z.object({ count: z.int(), windowMs: z.int() }).nullable(),
  backlog: z.int(),
  maxFailures: z.int(),
  continuity: z.boolean(),
});
export type TriggerRules = z.infer<typeof rulesSchema>;

/** The digests, by key, that have changed since the last poll of a watched source. Null marks a key that is gone. */
const digestChangesSchema = z.array(z.tuple([z.string(), z.string().nullable()]));
export type DigestChanges = z.infer<typeof digestChangesSchema>;

/** The changes that a poll found, in the order in which runs are given them. */
const changesSchema = z.array(jsonObject);

const FIRINGS = {
  schedule: "on its schedule",
  catchUp: "to make up for a time that it had missed",
  change: "on a change in its source",
  deliveries: "for the deliveries that were waiting",
};
const SKIPS = {
  overlap: "the last run was still open",
  hours: "it was outside the active hours",
  idle: "the check found no work",
  cap: "a spend cap was reached",
  agent: "the agent could not be started",
  error: "the check or the source failed",
};

export const triggerEvents = {
  TriggerDefined: eventType(rulesSchema, z.object({ goal: z.string(), input: json.optional(), context: json }), {
    says: (_, who) => `${who} defined the trigger.`,
  }),
  TriggerPaused: eventType(z.object({ cause: z.enum(["request", "failures"]) }), explanation.nullable(), {
    says: ({ cause }, who) =>
      cause === "failures" ? "The trigger paused itself, because its runs kept failing." : `${who} paused the trigger.`,
  }),
  TriggerResumed: eventType(z.object({}), noContent, { says: (_, who) => `${who} resumed the trigger.` }),
  TriggerRemoved: eventType(z.object({}), noContent, { says: (_, who) => `${who} removed the trigger.` }),
  /** The intent to create the task. The task is created before the trigger decides anything else. */
  TriggerFired: eventType(
    z.object({
      reason: z.enum(["schedule", "catchUp", "change", "deliveries"]),
      instant: z.number().nullable(),
      task: z.string(),
      agentVersion: z.string(),
      priority: z.enum(PRIORITIES),
      deliveries: z.array(z.string()),
      /** How many of a watcher's queued changes the run takes. */
      dequeued: z.int().optional(),
    }),
    z
      .object({
        briefing: briefingSchema,
        state: json.optional(),
        seen: digestChangesSchema.optional(),
        queued: changesSchema.optional(),
      })
      .nullable(),
    {
      says: ({ reason }) => `The trigger fired ${FIRINGS[reason]}.`,
      causes: ({ deliveries }, stream) =>
        deliveries.map((id) => ({ stream: deliveryStream(namesIn(stream)[0], id), revision: 0 })),
    },
  ),
  /** After a check that found no work, the instants before `sleepUntil` are not checked. */
  TriggerSkipped: eventType(
    z.object({
      reason: z.enum(["overlap", "hours", "idle", "cap", "agent", "error"]),
      instant: z.number().nullable(),
      sleepUntil: z.number().nullable(),
    }),
    explanation.nullable(),
    { says: ({ reason }) => `A run was skipped, because ${SKIPS[reason]}.` },
  ),
  TriggerMissed: eventType(
    z.object({ reason: z.enum(["late", "paused"]), instant: z.number(), last: z.number(), count: z.int() }),
    noContent,
    {
      says: ({ reason, count }) =>
        `The trigger missed ${counted(count, "run")}, because ${reason === "paused" ? "it was paused" : "no server was there in time"}.`,
    },
  ),
  /** Records a poll of a watched source that started no run. The changes in `queued` wait for one. */
  SourceObserved: eventType(z.object({}), z.object({ seen: digestChangesSchema, queued: changesSchema.optional() }), {
    says: () => "The trigger checked its source, and started no task.",
    derived: true,
    unsearched: true,
  }),
};
export type NewTriggerEvent = NewEvent<typeof triggerEvents>;
export type TriggerEvent = EventIn<typeof triggerEvents>;
export type Firing = Extract<TriggerEvent, { type: "TriggerFired" }>;
export type SkipReason = Extract<TriggerEvent, { type: "TriggerSkipped" }>["data"]["reason"];
