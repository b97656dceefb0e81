import { z } from "zod";
import { cronSchema } from "../core/cron.ts";
import { badInput } from "../core/errors.ts";
import { caseInsensitiveEnum } from "../core/text.ts";
import { duration } from "../core/time.ts";
import { parseTime, timeZoneSchema } from "../core/zone.ts";
import { ENDINGS, PRIORITIES } from "../task/events.ts";
import type { TriggerDefinition } from "./commands.ts";
import { MISSED_POLICIES, OVERLAP_POLICIES } from "./events.ts";

/** A trigger as people write it, in the config or to the API. */

const DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const HOURS = /^(?:([a-z][a-z, -]*?)\s*)?(?:(\d\d?):([0-5]\d)\s*[-–]\s*(\d\d?):([0-5]\d))?$/;
const HOUR_MS = 3_600_000;

function daysIn(text: string): number[] {
  return text.split(",").flatMap((range) => {
    const ends = range
      .split("-")
      .map((name) => DAYS.findIndex((day) => new RegExp(`^${day}[a-z]*$`).test(name.trim())));
    const [first = -1, last = first] = ends;
    if (ends.includes(-1) || ends.length > 2) return [-1];
    return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, index) => (first + index) % 7);
  });
}

const hoursSchema = z
  .string()
  .max(100)
  .transform((text, context) => {
    const [whole, named = "sun-sat", ...times] = HOURS.exec(text.trim().toLowerCase()) ?? [];
    const [fromHour = 0, fromMinute = 0, toHour = 0, toMinute = 0] = times.map((part) => Number(part ?? 0));
    const hours = { from: fromHour * 60 + fromMinute, to: toHour * 60 + toMinute, days: daysIn(named) };
    if (whole && !hours.days.includes(-1) && hours.from < 1440 && hours.to <= 1440) return hours;
    context.addIssue({ code: "custom", message: `"${text}" is not like "09:00-18:00" or "mon-fri 09:00-18:00"` });
    return z.NEVER;
  });

const positive = z.int().min(1);

export const triggerFields = {
  agent: z.string(),
  goal: z.string().trim().min(1, "say what the task should do").optional(),
  input: z.json().optional(),
  subject: z.string().trim().min(1).optional(),
  context: z.json().optional(),
  priority: caseInsensitiveEnum(PRIORITIES).prefault("normal"),
  cron: cronSchema.optional(),
  every: duration.refine((ms) => ms >= 1000, "the shortest is 1s").optional(),
  at: z
    .string()
    .refine((text) => parseTime(text, "UTC") !== undefined, {
      error: ({ input }) => `"${input}" is not a time such as "2031-01-31 09:00"`,
    })
    .optional(),
  after: z
    .strictObject({
      agent: z.string().optional(),
      status: z.array(caseInsensitiveEnum(ENDINGS)).min(1).prefault(["completed"]),
    })
    .optional(),
  timeZone: timeZoneSchema.default("UTC"),
  activeHours: hoursSchema.optional(),
  missed: caseInsensitiveEnum(MISSED_POLICIES).prefault("once"),
  grace: duration.prefault("1m"),
  overlap: caseInsensitiveEnum(OVERLAP_POLICIES).prefault("skip"),
  stalledAfter: duration.prefault("1h"),
  minGap: duration.optional(),
  batch: z.strictObject({ count: positive.max(1000).default(100), window: duration.prefault("10m") }).optional(),
  backlog: positive.default(10_000),
  maxFailures: positive.max(1000).default(5),
  continuity: z.boolean().optional(),
};
type TriggerSettings = z.output<z.ZodObject<typeof triggerFields>>;

/** The settings that only the config can give a trigger, since they are code, a secret or a path on the server. */
interface ConfigOnlySettings {
  webhook: boolean;
  watch: { kind: "FILES" | "URL"; source: string } | undefined;
  heartbeat: { maxSleepMs: number | undefined } | undefined;
}

/** Turns settings into a definition. It throws if the settings contradict each other. */
export function definitionOf(settings: TriggerSettings, configOnly?: ConfigOnlySettings): TriggerDefinition {
  const { agent, priority, cron, every, at, after, timeZone, missed, overlap, batch, backlog, maxFailures } = settings;
  const { webhook, watch, heartbeat } = configOnly ?? {};
  const kinds = [
    cron && "CRON",
    every && !watch && "INTERVAL",
    at && "ONCE",
    after && "TASK_END",
    webhook && "WEBHOOK",
    watch?.kind,
  ] as const;
  const [kind, secondKind] = kinds.flatMap((each) => each || []);
  if (!kind || secondKind)
    throw badInput(`give exactly one of: cron, every, at, after${configOnly ? ", webhook, watch" : ""}`);
  const isPushed = kind === "WEBHOOK" || kind === "TASK_END";
  if (heartbeat && (isPushed || watch)) throw badInput('"check" goes with cron, every or at');
  if (settings.activeHours && isPushed) throw badInput('"activeHours" goes with a schedule or a watcher');
  if (after && settings.subject) throw badInput('with "after", a run has the subject of the task that ended');
  const rules: TriggerDefinition["rules"] = {
    kind,
    fromConfig: configOnly !== undefined,
    agent,
    priority,
    cron: cron ?? null,
    everyMs: every ?? (watch ? { FILES: 2000, URL: 300_000 }[watch.kind] : null),
    at: at === undefined ? null : (parseTime(at, timeZone) ?? null),
    timeZone,
    hours: settings.activeHours ?? null,
    missed,
    graceMs: settings.grace,
    overlap,
    stalledAfterMs: settings.stalledAfter,
    maxSleepMs: heartbeat ? (heartbeat.maxSleepMs ?? (every ? 8 * every : HOUR_MS)) : null,
    source: watch?.source ?? null,
    after: after ? { agent: after.agent ?? null, endings: after.status } : null,
    minGapMs: settings.minGap ?? (heartbeat ? Math.min(Math.floor((every ?? 60_000) / 2), 60_000) : 0),
    batch: batch ? { count: batch.count, windowMs: batch.window } : null,
    backlog,
    maxFailures,
    continuity: settings.continuity ?? !isPushed,
  };
  const { goal = "", input, context = null, subject = null } = settings;
  return { rules, goal, input, context, subject };
}

/** A workflow knows what it is to do. An agent must be told. */
export const lacksGoal = (
  { goal, input }: { goal?: string | undefined; input?: unknown },
  isWorkflow: boolean,
): boolean => !goal && input === undefined && !isWorkflow;
