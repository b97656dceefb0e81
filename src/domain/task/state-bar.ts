import { memoize } from "../core/memoize.ts";
import { singleLine } from "../core/text.ts";
import { type Instant, isoTime } from "../core/time.ts";
import { capOn, usedAmounts } from "./budget.ts";
import { MEASURES, type Measure } from "./budget-limits.ts";
import { statusOf, waitingFor, waitText } from "./status.ts";
import type { Task } from "./task.ts";
import { undoText } from "./undo.ts";

/** `maxBytes` bounds a line that holds a list. */
export type StateBarLine = (task: Task, now: Instant, maxBytes: number) => [label: string, value: string | null];

const LIST_MAX_BYTES = 4000;

const linesWith = memoize((features: Task["features"]): StateBarLine[] => [
  (task) => ["Goal", task.goalPreview],
  (task) => ["Status", statusText(task)],
  ...features.flatMap(({ stateBar }) => stateBar?.progress ?? []),
  (task) => ["Compensation", undoText(task)],
  (task) => ["Budget", budgetText(task)],
  (task) => ["Calls", callsText(task)],
  ...features.flatMap(({ stateBar }) => stateBar?.warnings ?? []),
  ({ lifecycle }) => ["Last error", singleLine(lifecycle.error ?? lifecycle.callError ?? "", 300)],
  (_task, now) => ["Time", isoTime(now)],
]);

/** The task's state in a few lines: the same text for the model and for people. */
export function stateBar(task: Task, now: Instant, listMaxBytes = LIST_MAX_BYTES): string {
  return barWithin(task, now, Math.min(listMaxBytes, LIST_MAX_BYTES));
}

/** The state bar with no list shortened. */
export function wholeStateBar(task: Task, now: Instant): string {
  return barWithin(task, now, Infinity);
}

/** A whole bar that is well within the limit of one list has no list to shorten. */
export function mayBeShortened(whole: string, listMaxBytes: number): boolean {
  return Buffer.byteLength(whole) > Math.min(listMaxBytes, LIST_MAX_BYTES) / 2;
}

function barWithin(task: Task, now: Instant, listMaxBytes: number): string {
  const shown: string[] = [];
  for (const line of linesWith(task.features)) {
    const [label, value] = line(task, now, listMaxBytes);
    if (value) shown.push(`${label}:${value.startsWith("\n") ? "" : " "}${value}`);
  }
  return shown.join("\n");
}

function statusText(task: Task): string {
  const status = statusOf(task);
  const word = status[0] + status.slice(1).toLowerCase();
  const waits = waitingFor(task).map((reason) => waitText(task, reason));
  if (waits.length === 0) return word;
  return `${status === "WAITING" ? word : `${word}, waiting`} for ${waits.join(", and for ")}`;
}

function budgetText({ budget }: Task): string {
  const amounts = usedAmounts(budget);
  const show = (measure: Measure, amount: number) =>
    measure === "usd" ? Number(amount.toFixed(6)) : Math.floor(amount);
  return MEASURES.filter((measure) => budget.limits[measure] !== null)
    .map((measure) => `${measure} ${show(measure, amounts[measure])}/${budget.limits[measure]}`)
    .join(", ");
}

function callsText({ budget }: Task): string {
  const { caps, started } = budget;
  const used = (tool: string) => [started.get(tool) ?? 0, capOn(budget, tool) ?? []].flat().join("/");
  return [...new Set([...caps.keys(), ...started.keys()])]
    .map((tool) => `${tool} ${tool.endsWith("*") ? `at most ${caps.get(tool)} each` : used(tool)}`)
    .join(", ");
}
