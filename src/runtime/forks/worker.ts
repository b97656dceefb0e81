import { isDryRun } from "../../domain/task/fork.ts";
import type { StarterDeps } from "../agent/starter.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import { dryRunEffects } from "./dry-run.ts";
import { planRollbackFork } from "./rollback.ts";

/** Chooses a run's effects: live, recorded or simulated. No handler asks again which they are. */
export function forksWorker(deps: StarterDeps): WorkerFeature {
  const live: RunFeature = { handlers: { forkRollback: (unit, action) => planRollbackFork(unit, action, deps) } };
  return { joinRun: (task) => (task.fork && isDryRun(task) ? dryRunEffects(task.fork, deps) : live) };
}
