import { messageOf } from "../../domain/core/errors.ts";
import { awaitCredential, endCredentialWait } from "../../domain/credentials/feature.ts";
import type { Owned } from "../../domain/log/owner.ts";
import type { Command } from "../../domain/task/task.ts";
import type { Job } from "../cluster/scheduler.ts";
import type { Logger } from "../core/logger.ts";
import { unlessTaskDamaged } from "../log/damage.ts";
import { type AccessDeps, CREDENTIALS, type TaskCredentials } from "./access.ts";
import type { CredentialLender } from "./ports.ts";

export interface CredentialWaits {
  /** The waits whose credential is there now, or that are for the tools of an agent which is not among `unlisted`. */
  over(unlisted: string[]): Promise<{ taskId: string; name: string }[]>;
  /** The tasks of an agent that have work to do and no worker. */
  queued(agent: string): Promise<(Owned & { id: string })[]>;
}

type ReleaseDeps = AccessDeps & {
  credentials: TaskCredentials;
  lender: CredentialLender;
  waits: CredentialWaits;
  logger: Logger;
};

export function credentialJobs({
  log,
  dispatcher,
  deployment,
  credentials,
  lender,
  waits,
  logger,
}: ReleaseDeps): Job[] {
  /** One task that cannot be changed holds up no other, and is tried again in the next round. */
  const onTask = (taskId: string, command: Command) =>
    unlessTaskDamaged(log, taskId, () =>
      dispatcher.execute(taskId, async () => ({ command, actor: CREDENTIALS })),
    ).catch((error) =>
      logger.warn({ taskId, cause: messageOf(error) }, "Cannot change a task's wait for a credential"),
    );

  const release = async () => {
    for (const { taskId, name } of await waits.over([...deployment().waiting.keys()]))
      await onTask(taskId, endCredentialWait(name));
  };

  /** No worker claims a task whose tools are not known, so it is told here what it waits for. */
  const holdUnlisted = async () => {
    const { waiting, agents } = deployment();
    for (const agent of waiting.keys()) {
      const tools = agents.get(agent)?.awaitedTools ?? [];
      const names = [...lender.lacking].flatMap(([server, lacked]) =>
        tools.some((tool) => tool.startsWith(`${server}.`)) ? lacked : [],
      );
      for (const task of names.length > 0 ? await waits.queued(agent) : []) {
        const lack = await credentials.lackOf(task, names).catch(() => undefined);
        if (lack) await onTask(task.id, awaitCredential({ ...lack, listing: true }));
      }
    }
  };

  return [
    { name: "release tasks that have got their credentials", run: release },
    { name: "hold tasks whose MCP server lacks a credential", run: holdUnlisted },
  ];
}
