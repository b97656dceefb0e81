import { liftCap } from "../../domain/agent/billing.ts";
import { type Job, SCHEDULER } from "../cluster/scheduler.ts";
import { unlessTaskDamaged } from "../log/damage.ts";
import type { Log } from "../log/log.ts";
import type { Dispatcher } from "../task/dispatcher.ts";
import type { SpendGuard } from "./guard.ts";

export interface CappedTasks {
  agents(): Promise<string[]>;
  of(agent: string): Promise<string[]>;
}

/** A task that a cap holds wakes by itself when the period ends. This wakes it when the cap is raised. */
export function releaseJob(
  { spend, dispatcher, log }: { spend: SpendGuard; dispatcher: Dispatcher; log: Log },
  capped: CappedTasks,
): Job {
  return {
    name: "release tasks from spend caps",
    async run() {
      for (const agent of await capped.agents()) {
        for (const id of (await spend.reached(agent)) ? [] : await capped.of(agent)) {
          const issue = async () => ({ command: liftCap(), actor: SCHEDULER });
          await unlessTaskDamaged(log, id, () => dispatcher.execute(id, issue));
        }
      }
    },
  };
}
