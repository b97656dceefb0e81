import { messageOf } from "../../domain/core/errors.ts";
import { endCredentialWait } from "../../domain/credentials/feature.ts";
import type { Job } from "../cluster/scheduler.ts";
import type { Logger } from "../core/logger.ts";
import { unlessTaskDamaged } from "../log/damage.ts";
import { type AccessDeps, CREDENTIALS } from "./access.ts";

/** Gives the waits whose credential is there now. */
export type EndedWaits = () => Promise<{ taskId: string; name: string }[]>;

type ReleaseDeps = Pick<AccessDeps, "log" | "dispatcher"> & { endedWaits: EndedWaits; logger: Logger };

/** One task that cannot be changed holds up no other, and is tried again in the next round. */
export function releaseJob({ log, dispatcher, endedWaits, logger }: ReleaseDeps): Job {
  return {
    name: "release tasks that have got their credentials",
    async run() {
      for (const { taskId, name } of await endedWaits())
        await unlessTaskDamaged(log, taskId, () =>
          dispatcher.execute(taskId, async () => ({ command: endCredentialWait(name), actor: CREDENTIALS })),
        ).catch((error) =>
          logger.warn({ taskId, cause: messageOf(error) }, "Cannot end a task's wait for a credential"),
        );
    },
  };
}
