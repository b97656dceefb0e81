import { z } from "zod";
import { badInput } from "../core/errors.ts";
import { type Instant, isoTime } from "../core/time.ts";
import type { BuiltinSpec } from "../task/builtin.ts";
import { PRIORITIES } from "../task/events.ts";
import type { Task } from "../task/task.ts";
import type { Effect } from "../task/tool-rules.ts";
import { instantIn, instantOf } from "../task/wait-tools.ts";

const timing = {
  due: z.string().max(100).optional().describe('From now, such as "2 days", or a time such as 2031-01-31T09:00:00Z.'),
  priority: z.enum(["urgent", "high", "normal", "low"]).optional(),
};

function followUpTool<Input>(effect: Effect, description: string, input: z.ZodType<Input>): BuiltinSpec<Input> {
  return { description, input, reach: "world", effect };
}

export const ADD_FOLLOW_UP = followUpTool(
  "idempotent",
  "Record a follow-up or reminder for this task's subject. When it is due you are woken in a new task, which sees only its text.",
  z.strictObject({ text: z.string().trim().min(1).max(4000), ...timing }),
);

export const LIST_FOLLOW_UPS = followUpTool(
  "read",
  "List your open follow-ups for this task's subject.",
  z.strictObject({}),
);

export const CHANGE_FOLLOW_UP = followUpTool(
  "idempotent",
  "Reschedule or cancel an open follow-up. It becomes done only when the task that it wakes completes.",
  z.strictObject({ id: z.string().max(64), ...timing, cancel: z.boolean().optional() }),
);

/** A task that no caller started must wait this long for its own follow-up, so that a loop of reminders stays slow. */
const WOKEN_GAP_MS = 60_000;

const parseDue = (due: string, now: Instant) => (/^\d{4}-/.test(due) ? instantOf(due) : (instantIn(now, due) ?? now));

export function timingOf({ due, priority }: z.infer<z.ZodObject<typeof timing>>, task: Task, now: Instant) {
  const wanted = due ? parseDue(due, now) : undefined;
  if (wanted !== undefined && wanted < now) throw badInput(`That time has passed. It is now ${isoTime(now)}.`);
  const wasWoken = task.origin !== null || task.delegation.lineage !== null;
  return {
    dueAt: wanted && Math.max(wanted, wasWoken ? now + WOKEN_GAP_MS : now),
    priority: PRIORITIES.find((each) => each.toLowerCase() === priority),
  };
}
