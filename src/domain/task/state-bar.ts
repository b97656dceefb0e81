import { fieldsText } from "../agent/fields.ts";
import { findingsText } from "../agent/findings.ts";
import { planText } from "../agent/plan.ts";
import { stageText } from "../agent/stages.ts";
import { brief } from "../core/text.ts";
import { type Instant, isoTime } from "../core/time.ts";
import { capText } from "../spend/caps.ts";
import { changedFilesText, skippedFilesText } from "../workspaces/state.ts";
import { spentMeasures, used } from "./budget.ts";
import { MEASURES, type Measure } from "./budget-limits.ts";
import { approversOf, type Call, type CallStatus } from "./calls.ts";
import type { WaitReason } from "./events.ts";
import { statusOf, waitingFor } from "./status.ts";
import type { Task } from "./task.ts";
import { undoText } from "./undo.ts";
import { type Wait, waitsFor } from "./waits.ts";

/** `maxBytes` bounds a line that holds a list. */
type Line = (task: Task, now: Instant, maxBytes: number) => [label: string, value: string | null];

const LIST_MAX_BYTES = 4000;

const LINES: Line[] = [
  (task) => ["Goal", task.goalBrief],
  (task) => ["Status", statusText(task)],
  ({ stages }) => ["Stage", stageText(stages)],
  ({ plan }) => ["Phase", plan.phase && brief(plan.phase, 400)],
  ({ plan }, _now, maxBytes) => ["Plan", planText(plan, maxBytes)],
  ({ findings }, _now, maxBytes) => ["Confirmed facts", findingsText(findings, true, maxBytes)],
  ({ findings }, _now, maxBytes) => ["Hypotheses", findingsText(findings, false, maxBytes)],
  ({ fields }, _now, maxBytes) => ["Fields", fieldsText(fields, maxBytes)],
  (task, _now, maxBytes) => ["Changed files", changedFilesText(task, maxBytes)],
  (task, _now, maxBytes) => ["Workspace", skippedFilesText(task, maxBytes)],
  (task) => ["Compensation", undoText(task)],
  (task) => ["Budget", budgetText(task)],
  (task) => ["Calls", callsText(task)],
  ({ model }) => ["Repeats", model.repeats > 1 ? `the same call gave the same result ${model.repeats} times` : null],
  ({ life }) => ["Last error", brief(life.error ?? life.callError ?? "", 300)],
  (_task, now) => ["Time", isoTime(now)],
];

/** The task's state in a few lines: the same text for the model and for people. */
export function stateBar(task: Task, now: Instant, listMaxBytes = LIST_MAX_BYTES): string {
  return barWithin(task, now, Math.min(listMaxBytes, LIST_MAX_BYTES));
}

/** With no list shortened. */
export function wholeStateBar(task: Task, now: Instant): string {
  return barWithin(task, now, Infinity);
}

function barWithin(task: Task, now: Instant, listMaxBytes: number): string {
  return LINES.map((line) => line(task, now, listMaxBytes))
    .filter(([, value]) => value)
    .map(([label, value]) => `${label}:${value?.startsWith("\n") ? "" : " "}${value}`)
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
    `approval: ${callsIn(task, "AWAITING_APPROVAL", (call) => `${call.tool}, ${approversOf(call).length} of ${call.rule?.approvers}${call.caution ? ", which may have been made already" : ""}`)}`,
  INPUT: (task) => waitTexts(task, "INPUT", "an answer to ") || "a message",
  RESOLUTION: (task) => `resolution: ${callsIn(task, "IN_DOUBT", (call) => `${call.tool} is in doubt`)}`,
  BUDGET: ({ budget }) => `budget: ${budget.cap ? capText(budget.cap) : spentMeasures(budget).join(", ")}`,
  TIMER: (task) => waitTexts(task, "TIMER", "a timer") || "a retry",
  SIGNAL: (task) => waitTexts(task, "SIGNAL", "the signal "),
  CHILDREN: ({ delegation }) => `children: ${delegation.children.map(({ agent }) => agent).join(", ")}`,
};

function waitTexts(task: Task, reason: Wait["reason"], lead: string): string {
  return waitsFor(task, reason)
    .map(
      ({ text, until }) =>
        `${lead}${text === null ? "" : `"${text}"`}${until === null ? "" : `, until ${isoTime(until)}`}`,
    )
    .join("; ");
}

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
