import { hasCode, messageOf } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import { outcomeEvent } from "./call-attempts.ts";
import { requireCall } from "./call-ids.ts";
import type { NewTaskEvent } from "./events.ts";
import type { Command, Moment, Task } from "./task.ts";

/** What a call to a tool of the task's own does. Without a result, the call stays open: it has begun a wait. */
export type InlineCall = (task: Task, moment: Moment) => { events: NewTaskEvent[]; result?: Json };

/** Such a call touches nothing outside the log, so it ends in the same append that starts it. */
export const runInlineCall =
  (id: string, inline: InlineCall): Command =>
  (task, moment) => {
    const call = requireCall(task, id);
    try {
      const { events, result } = inline(task, moment);
      return result === undefined
        ? events
        : [...events, outcomeEvent(call, call.attempt, { kind: "succeeded", result })];
    } catch (error) {
      if (!hasCode(error, "BAD_USER_INPUT")) throw error;
      return [outcomeEvent(call, call.attempt, { kind: "failed", message: messageOf(error) })];
    }
  };
