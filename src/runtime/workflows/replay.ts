import type { Task } from "../../domain/task/task.ts";
import type { Limits } from "../core/limits.ts";
import type { Replay } from "../forks/replay.ts";
import type { Log } from "../log/log.ts";
import { livingOwner } from "../log/owners.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { WorkflowCode } from "./contract.ts";
import { Execution } from "./execution.ts";
import { Mismatch, type OpenRequests } from "./requests.ts";

const PATIENCE_MS = 10_000;

/** Runs the deployed code over a task's current round. No step, tool or model is run, and nothing is logged. */
export async function replayWorkflow(
  { log, limits, deployment }: { log: Log; limits: Limits; deployment: () => Deployment },
  task: Task,
): Promise<Replay> {
  await livingOwner(log, task);
  const code = deployment().code.get(task.agent)?.workflow;
  const same = (requests: number) => ({ requests, changed: 0, changes: [], unlisted: 0 });
  const differing = (requests: number, { revision, step, logged, actual }: Omit<Mismatch, keyof Error>) => {
    const differences = [{ path: "workflow", a: `The log has ${logged}.`, b: `The code ${actual}.` }];
    return { requests: requests + 1, changed: 1, changes: [{ revision, step, differences }], unlisted: 0 };
  };
  if (!code)
    return differing(0, { revision: 0, step: 1, logged: `the workflow ${task.agent}`, actual: "is not in the config" });
  const { matched = 0, mismatch } = (await replayCode({ log, limits }, task, code)) ?? {};
  return mismatch ? differing(matched, mismatch) : same(matched);
}

/** How far the code matches the log, and what it asks for there. Undefined if the task has no checked input. */
export async function replayCode(
  { log, limits }: { log: Log; limits: Limits },
  task: Task,
  code: WorkflowCode,
): Promise<{ matched: number; open: OpenRequests; mismatch: Mismatch | undefined } | undefined> {
  const execution = await Execution.of(task, { log, limits, code, patienceMs: PATIENCE_MS });
  if (!execution) return undefined;
  let mismatch: Mismatch | undefined;
  try {
    await execution.advanceTo(task.revision);
  } catch (error) {
    if (!(error instanceof Mismatch)) throw error;
    mismatch = error;
  } finally {
    execution.close();
  }
  return { matched: execution.matched, open: execution.open, mismatch };
}
