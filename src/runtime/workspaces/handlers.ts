import { hasCode, messageOf } from "../../domain/core/errors.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import type { Action } from "../../domain/task/policy.ts";
import { recordWorkspaceFailure } from "../../domain/workspaces/commands.ts";
import { contextOf } from "../task/task-context.ts";
import { planChore } from "../worker/jobs.ts";
import type { RunParts } from "../worker/queue.ts";
import type { Launch, UnitOfWork } from "../worker/unit-of-work.ts";
import { WorkspaceSession } from "./session.ts";

export function planOpening(unit: UnitOfWork, action: Action, deps: RunParts): void {
  const { task, history, eventAt, holder } = unit;
  planChore(unit, action, deps.logger, async (abort, report) => {
    try {
      const deployed = deps.deployment().code.get(task.agent)?.workspace;
      if (!deployed) throw new Error("It is no longer in the config.");
      // The task's shell calls were judged on the network that it began with.
      const network = deployed.network === true && !history.agent.workspace?.network ? "setup" : deployed.network;
      await holder.workspace?.close();
      holder.workspace = await WorkspaceSession.create(
        task,
        // A rehearsal restores no state outside its folder, and only its setup script has a network.
        isDryRun(task)
          ? { ...deployed, network: network && "setup", snapshot: undefined, restore: undefined }
          : { ...deployed, network },
        await contextOf(deps.log, task, eventAt(0)),
        deps,
      );
      report(await holder.workspace.open(task, abort));
    } catch (error) {
      if (hasCode(error, "UNAVAILABLE") || abort.aborted) throw error;
      report(recordWorkspaceFailure(deps.id, messageOf(error)));
    }
  });
}

export const LAST_SNAPSHOT = "lastSnapshot";

/** Says whether the task must wait for a snapshot of what its background commands did, before it ends or is let go. */
export function awaitsLastSnapshot(unit: UnitOfWork, underWay: ReadonlySet<string>): boolean {
  const { workspace } = unit.holder;
  if (!workspace?.unsettled || !unit.task.workspace?.open || unit.task.life.ending) return false;
  if (!underWay.has(LAST_SNAPSHOT) && !unit.launches.some(({ chore }) => chore === LAST_SNAPSHOT)) {
    const perform: Launch["perform"] = (abort, report) => workspace.settle(abort, report);
    unit.launches.push({ kind: "chore", revision: unit.task.revision, chore: LAST_SNAPSHOT, perform });
  }
  return true;
}
