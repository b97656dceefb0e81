import { liftCap } from "../../domain/agent/billing.ts";
import type { Payer } from "../../domain/spend/caps.ts";
import { type Job, SCHEDULER } from "../cluster/scheduler.ts";
import { unlessTaskDamaged } from "../log/damage.ts";
import type { Log } from "../log/log.ts";
import type { Dispatcher } from "../task/dispatcher.ts";
import type { SpendCaps } from "./guard.ts";

export interface CappedTasks {
  payers(): Promise<Payer[]>;
  of(payer: Payer): Promise<string[]>;
}

/** A task that a cap holds wakes by itself when the period ends. This wakes it when the cap is raised. */
export function releaseJob(
  { spend, dispatcher, log }: { spend: SpendCaps; dispatcher: Dispatcher; log: Log },
  capped: CappedTasks,
): Job {
  return {
    name: "release tasks from spend caps",
    async run() {
      for (const payer of await capped.payers()) {
        for (const id of (await spend.reached(payer)) ? [] : await capped.of(payer)) {
          const issue = async () => ({ command: liftCap(), actor: SCHEDULER });
          await unlessTaskDamaged(log, id, () => dispatcher.execute(id, issue));
        }
      }
    },
  };
}
