import { hasCode, messageOf } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import { outcomeEvent } from "./call-attempts.ts";
import { requireCall } from "./call-ids.ts";
import type { NewTaskEvent } from "./events.ts";
import type { Command, Moment, Task } from "./task.ts";

/** Decides a call to a tool that touches only the log. With no `result`, the call has begun a wait and stays open. */
export type InlineCall = (task: Task, moment: Moment) => { events: NewTaskEvent[]; result?: Json };

/** An inline call has no effect outside the log, so it ends in the same append that starts it. */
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
