import { hasCode, messageOf } from "../../errors.ts";
import type { Json } from "../../json.ts";
import type { TaskDraft } from "../events.ts";
import type { Command, Moment, Task } from "../task.ts";
import { requireCall } from "./identity.ts";
import { settled } from "./outcomes.ts";

/** What a call to a tool of the task's own does. Without a result, the call stays open: it has begun a wait. */
export type InnerAct = (task: Task, moment: Moment) => { events: TaskDraft[]; result?: Json };

/** Such a call touches nothing outside the log, so it ends in the same append that starts it. */
export const performInner =
  (id: string, act: InnerAct): Command =>
  (task, moment) => {
    const call = requireCall(task, id);
    try {
      const { events, result } = act(task, moment);
      return result === undefined ? events : [...events, settled(call, call.attempt, { kind: "succeeded", result })];
    } catch (error) {
      if (!hasCode(error, "BAD_USER_INPUT")) throw error;
      return [settled(call, call.attempt, { kind: "failed", message: messageOf(error) })];
    }
  };
