import type { Task } from "../../domain/task/task.ts";
import type { Limits } from "../core/limits.ts";
import type { Replay } from "../forks/replay.ts";
import type { Log } from "../log/log.ts";
import { livingOwner } from "../log/owners.ts";
import type { Deployment } from "../tools/deployment.ts";
import { Execution } from "./execution.ts";
import { Mismatch } from "./requests.ts";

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
  const execution = await Execution.of(task, { log, limits, code, patienceMs: PATIENCE_MS });
  if (!execution) return same(0);
  try {
    await execution.advanceTo(task.revision);
    return same(execution.matched);
  } catch (error) {
    if (error instanceof Mismatch) return differing(execution.matched, error);
    throw error;
  } finally {
    execution.close();
  }
}
