import { diffArrays } from "diff";
import { sha256 } from "../../domain/core/digest.ts";
import { canonicalJson } from "../../domain/core/json.ts";
import { chunksOf } from "../../domain/core/lists.ts";
import type { Task } from "../../domain/task/task.ts";
import type { AgentReader } from "../agent/reader.ts";
import { comparableContent, type StepRecord, stepsOf } from "./steps.ts";

export interface StepPair {
  kind: "SAME" | "CHANGED" | "ONLY_A" | "ONLY_B";
  a: StepRecord | undefined;
  b: StepRecord | undefined;
}

const EDITS_MAX = 500;
const STEPS_AT_ONCE = 3;

/** The digest is built call by call, since the results of one step may not fit in memory together. */
async function digestOf(reader: AgentReader, step: StepRecord): Promise<string> {
  let digest = "";
  for (const calls of step.calls.length > 0 ? chunksOf(step.calls, 1) : [[]])
    digest = sha256(digest + canonicalJson(await comparableContent(reader, { ...step, calls })));
  return digest;
}

/** Aligns the steps of two tasks as a diff does, so that an added or missing step does not shift the others. */
export async function alignSteps(reader: AgentReader, a: Task, b: Task): Promise<StepPair[]> {
  const [left, right] = await Promise.all([stepsOf(reader, a), stepsOf(reader, b)]);
  const digestsOf = async (steps: StepRecord[]) => {
    const digests: string[] = [];
    for (const some of chunksOf(steps, STEPS_AT_ONCE))
      digests.push(...(await Promise.all(some.map((step) => digestOf(reader, step)))));
    return digests;
  };
  const [ours, theirs] = [await digestsOf(left), await digestsOf(right)];
  const pairs: StepPair[] = [];
  let [x, y] = [0, 0];
  const kindOf = (one: number, other: number): StepPair["kind"] => {
    if (one < 0) return "ONLY_B";
    if (other < 0) return "ONLY_A";
    return ours[one] === theirs[other] ? "SAME" : "CHANGED";
  };
  const pairUpTo = (xEnd: number, yEnd: number) => {
    while (x < xEnd || y < yEnd) {
      const [one, other] = [x < xEnd ? x++ : -1, y < yEnd ? y++ : -1];
      pairs.push({ a: left[one], b: right[other], kind: kindOf(one, other) });
    }
  };
  let [xEnd, yEnd] = [0, 0];
  // Tasks that differ by more than `EDITS_MAX` steps are paired by step number instead.
  for (const { added, removed, count } of diffArrays(ours, theirs, { maxEditLength: EDITS_MAX }) ?? []) {
    if (!added && !removed) pairUpTo(xEnd, yEnd);
    [xEnd, yEnd] = [xEnd + (added ? 0 : count), yEnd + (removed ? 0 : count)];
    if (!added && !removed) pairUpTo(xEnd, yEnd);
  }
  pairUpTo(left.length, right.length);
  return pairs;
}
