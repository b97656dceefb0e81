import { z } from "zod";
import type { Actor } from "../core/actor.ts";
import { notFound, PerdureError } from "../core/errors.ts";
import { jsonObject } from "../core/json.ts";
import { counted } from "../core/text.ts";
import type { Instant } from "../core/time.ts";
import { type EventIn, eventType, type NewEvent, noContent } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";
import { limitsSchema } from "../task/budget-limits.ts";

/** A bulk action gives one command to each task of a set that is fixed when it begins. */

export const BULK_KINDS = ["RESUME", "PAUSE", "CANCEL", "RAISE_BUDGET", "UPGRADE", "RETRY"] as const;
export type BulkKind = (typeof BULK_KINDS)[number];

export type BulkStatus = "RUNNING" | "STOPPING" | "DONE" | "STOPPED";

export const BULK_TASKS_MAX = 100_000;

const VERBS: Record<BulkKind, string> = {
  RESUME: "resume",
  PAUSE: "pause",
  CANCEL: "cancel",
  RAISE_BUDGET: "raise the budget of",
  UPGRADE: "upgrade",
  RETRY: "retry",
};

/** A task that was left as it was: SKIPPED if it needed no change or no longer matched, and FAILED if it refused one. */
const unchangedSchema = z.object({ taskId: z.string(), outcome: z.enum(["SKIPPED", "FAILED"]), message: z.string() });
export type Unchanged = z.infer<typeof unchangedSchema>;
export type TaskOutcome = Unchanged | { taskId: string; outcome: "CHANGED"; message: null };

const countsSchema = z.object({ changed: z.int(), skipped: z.int(), failed: z.int() });
type Counts = z.infer<typeof countsSchema>;

export const bulkEvents = {
  /** `ownerRef` is the subject that the filter names, or else the tenant that the action is kept to, if any. */
  BulkActionStarted: eventType(
    z.object({
      kind: z.enum(BULK_KINDS),
      total: z.int(),
      ownerRef: z.string().nullable(),
      budget: limitsSchema.nullable(),
    }),
    z.object({ filter: jsonObject, reason: z.string().nullable(), stage: z.string().nullable() }),
    { says: ({ kind, total }, who) => `${who} began to ${VERBS[kind]} ${counted(total, "task")}.` },
  ),
  /** Stored in one append with the start. Each task comes with the revision at which it matched the criteria. */
  BulkTasksSelected: eventType(
    z.object({}),
    z.object({ criteria: jsonObject, tasks: z.array(z.tuple([z.string(), z.int()])) }),
    { says: () => "The tasks of the bulk action were fixed.", derived: true, unsearched: true },
  ),
  /** The outcomes of the next tasks of the selection. */
  BulkActionAdvanced: eventType(countsSchema, z.object({ unchanged: z.array(unchangedSchema) }).nullable(), {
    says: (counts) => `The bulk action changed ${counts.changed} of ${counted(handled(counts), "more task")}.`,
    derived: true,
    unsearched: true,
  }),
  BulkStopRequested: eventType(z.object({}), noContent, { says: (_, who) => `${who} stopped the bulk action.` }),
  BulkActionEnded: eventType(z.object({ status: z.enum(["DONE", "STOPPED"]) }), noContent, {
    says: ({ status }) => `The bulk action ${status === "DONE" ? "is done" : "has stopped"}.`,
  }),
};
type BulkEvent = EventIn<typeof bulkEvents>;
export type NewBulkEvent = NewEvent<typeof bulkEvents>;
export type BulkStart = Extract<NewBulkEvent, { type: "BulkActionStarted" }>;

export type BulkAction = BulkStart["data"] &
  Counts & { actor: Actor; status: BulkStatus; startedAt: Instant; endedAt: Instant | null };

export const handled = ({ changed, skipped, failed }: Counts): number => changed + skipped + failed;

export function evolveBulkAction(action: BulkAction | undefined, event: BulkEvent): BulkAction {
  if (event.type === "BulkActionStarted") {
    const { actor, at: startedAt } = event;
    return { ...event.data, changed: 0, skipped: 0, failed: 0, actor, status: "RUNNING", startedAt, endedAt: null };
  }
  if (!action) throw new Error(`A bulk action's stream cannot begin with ${event.type}.`);
  switch (event.type) {
    case "BulkActionAdvanced":
      return {
        ...action,
        changed: action.changed + event.data.changed,
        skipped: action.skipped + event.data.skipped,
        failed: action.failed + event.data.failed,
      };
    case "BulkStopRequested":
      return { ...action, status: "STOPPING" };
    case "BulkActionEnded":
      return { ...action, status: event.data.status, endedAt: event.at };
    default:
      return action;
  }
}

export const ended = (status: "DONE" | "STOPPED"): NewBulkEvent => ({
  type: "BulkActionEnded",
  data: { status },
  content: null,
});

/**
 * Records the outcomes of the tasks that follow the first `from`, unless another process has done so. With `isLast`, the
 * action ends there.
 */
export function recordOutcomes(
  action: BulkAction,
  from: number,
  outcomes: readonly TaskOutcome[],
  isLast: boolean,
): NewBulkEvent[] {
  if (action.endedAt !== null || handled(action) !== from) return [];
  const unchanged = outcomes.filter((each) => each.outcome !== "CHANGED");
  const failed = unchanged.filter(({ outcome }) => outcome === "FAILED").length;
  const data = { changed: outcomes.length - unchanged.length, skipped: unchanged.length - failed, failed };
  const content = unchanged.length > 0 ? { unchanged } : null;
  const advanced: NewBulkEvent[] = outcomes.length > 0 ? [{ type: "BulkActionAdvanced", data, content }] : [];
  if (from + outcomes.length === action.total) return [...advanced, ended("DONE")];
  return isLast || action.status === "STOPPING" ? [...advanced, ended("STOPPED")] : advanced;
}

export function stopBulkAction({ status }: BulkAction): NewBulkEvent[] {
  if (status === "DONE") throw new PerdureError("CONFLICT", "The bulk action is done, so it cannot be stopped.");
  return status === "RUNNING" ? [{ type: "BulkStopRequested", data: {}, content: null }] : [];
}

export const noSuchBulkAction = (id: string): PerdureError => notFound("bulk action", id);

export const bulkStream = (id: string): string => `${STREAM_PREFIX}bulk-${id}`;
