import { brief } from "../text.ts";
import { type Instant, isoTime } from "../time.ts";
import { MEASURES, type Measure } from "./budget/events.ts";
import { spentMeasures, used } from "./budget/state.ts";
import { approversOf, type Call, type CallStatus } from "./calls/state.ts";
import type { WaitReason } from "./claim/events.ts";
import { statusOf, waitingFor } from "./status.ts";
import type { Task } from "./task.ts";

type Line = (task: Task, now: Instant) => [label: string, value: string | null];

const LINES: Line[] = [
  (task) => ["Goal", task.goalBrief],
  (task) => ["Status", statusText(task)],
  (task) => ["Budget", budgetText(task)],
  (task) => ["Calls", callsText(task)],
  ({ model }) => ["Repeats", model.repeats > 1 ? `the same call gave the same result ${model.repeats} times` : null],
  ({ life }) => ["Last error", brief(life.error ?? life.callError ?? "", 300)],
  (_task, now) => ["Time", isoTime(now)],
];

/** The task's state in a few lines: the same text for the model and for people. */
export function stateBar(task: Task, now: Instant): string {
  return LINES.map((line) => line(task, now))
    .filter(([, value]) => value)
    .map(([label, value]) => `${label}: ${value}`)
    .join("\n");
}

function callsIn(task: Task, status: CallStatus, describe: (call: Call) => string): string {
  return task.calls
    .filter((call) => call.status === status)
    .map(describe)
    .join("; ");
}

const WAIT_TEXT: Record<WaitReason, (task: Task) => string> = {
  APPROVAL: (task) =>
    `approval: ${callsIn(task, "AWAITING_APPROVAL", (call) => `${call.tool}, ${approversOf(call).length} of ${call.rule?.approvers}`)}`,
  INPUT: () => "a message",
  RESOLUTION: (task) => `resolution: ${callsIn(task, "IN_DOUBT", (call) => `${call.tool} is in doubt`)}`,
  BUDGET: (task) => `budget: ${spentMeasures(task.budget).join(", ")}`,
  TIMER: () => "a retry",
};

function statusText(task: Task): string {
  const status = statusOf(task);
  const word = status[0] + status.slice(1).toLowerCase();
  const waits = waitingFor(task).map((reason) => WAIT_TEXT[reason](task));
  if (waits.length === 0) return word;
  return `${status === "WAITING" ? word : `${word}, waiting`} for ${waits.join(", and for ")}`;
}

function budgetText({ budget }: Task): string {
  const amounts = used(budget);
  const show = (measure: Measure, amount: number) =>
    measure === "usd" ? Number(amount.toFixed(6)) : Math.floor(amount);
  return MEASURES.filter((measure) => budget.limits[measure] !== null)
    .map((measure) => `${measure} ${show(measure, amounts[measure])}/${budget.limits[measure]}`)
    .join(", ");
}

function callsText({ budget: { caps, started } }: Task): string {
  return [...new Set([...caps.keys(), ...started.keys()])]
    .map((tool) => `${tool} ${started.get(tool) ?? 0}${caps.has(tool) ? `/${caps.get(tool)}` : ""}`)
    .join(", ");
}
