import { equalJson } from "../core/json.ts";
import { type EventAt, endingOf, rawArgumentsOf, writtenCall } from "../task/call-payloads.ts";
import type { Call } from "../task/calls.ts";
import type { Task } from "../task/task.ts";

/** Counts the steps in a row that made the same calls and got the same results. A new message resets the count. */
export function countRepeats(task: Task, eventAt: EventAt): number {
  const { step, repeats } = task.model;
  if (task.conversation.unseen.length > 0) return 0;
  if (!step) return repeats;
  const callsOf = (number: number) => task.calls.filter((call) => call.step === number);
  const [latest, earlier] = [callsOf(step.number), callsOf(step.number - 1)];
  const same = latest.length === earlier.length && latest.every((call, i) => isRepeat(call, earlier[i], eventAt));
  return same ? repeats + 1 : 1;
}

function isRepeat(call: Call, earlier: Call | undefined, eventAt: EventAt): boolean {
  if (!earlier || writtenCall(call, eventAt)?.name !== writtenCall(earlier, eventAt)?.name) return false;
  const [ending, before] = [endingOf(call, eventAt), endingOf(earlier, eventAt)];
  return equalJson(ending, before) && equalJson(rawArgumentsOf(call, eventAt), rawArgumentsOf(earlier, eventAt));
}
