import type { Json } from "../core/json.ts";
import { asText, truncate } from "../core/text.ts";
import type { Command, Task } from "../task/task.ts";
import type { Scored } from "./ranking.ts";
import { shownMemory } from "./selection.ts";
import type { Memory } from "./slot.ts";
import { changesPrompt } from "./task-state.ts";

export const recordRecall =
  (
    by: "prompt" | "tool",
    found: readonly Scored[],
    shown: readonly Memory[],
    overtaken: string[] = [],
    omitted = 0,
  ): Command =>
  (task) => {
    const retrieved = found.map(({ id, score }) => ({ id, score: Number(score.toPrecision(4)) }));
    const data = { by, retrieved, shown: shown.map(({ id }) => id), overtaken, ...(omitted > 0 && { omitted }) };
    const content = changesPrompt(task.memory, { data }) ? { memories: shown.map(shownMemory) } : null;
    return [{ type: "MemoriesRecalled", data, content }];
  };

export const recordExtraction =
  (task: string, upTo: number): Command =>
  ({ memory }) =>
    memory?.unread.includes(upTo) ? [{ type: "ExtractionStarted", data: { task, upTo }, content: null }] : [];

export const recordMemoriesLeft =
  (memories: string[]): Command =>
  ({ memory }) =>
    memory?.left === false ? [{ type: "MemoriesLeft", data: { memories }, content: null }] : [];

const EPISODE_PART_BYTES = 1000;

export function episodeText({ lifecycle }: Task, goal: string, answer: Json): string {
  const outcome =
    lifecycle.ending === "COMPLETED" ? asText(answer) : `${lifecycle.ending?.toLowerCase()}. ${lifecycle.error ?? ""}`;
  return `Task: ${truncate(goal, EPISODE_PART_BYTES)}\nOutcome: ${truncate(outcome, EPISODE_PART_BYTES)}`.trim();
}
