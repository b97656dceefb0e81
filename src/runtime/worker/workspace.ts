import { hasCode, messageOf } from "../../domain/errors.ts";
import { isRehearsal } from "../../domain/task/fork/state.ts";
import type { Action } from "../../domain/task/policy.ts";
import { recordWorkspaceFailure } from "../../domain/task/workspace/commands.ts";
import { contextOf } from "../task/task-context.ts";
import { WorkspaceSession } from "../workspace/session.ts";
import { planChore } from "./chores.ts";
import type { RunParts } from "./parts.ts";
import type { Launch, Turn } from "./turn.ts";

export function planOpening(turn: Turn, action: Action, parts: RunParts): void {
  const { task, history, eventAt, holder } = turn;
  planChore(turn, action, parts.logger, async (abort, report) => {
    try {
      const deployed = parts.deployment().code.get(task.agent)?.workspace;
      if (!deployed) throw new Error("It is no longer in the config.");
      // The task's shell calls were judged on the network that it began with.
      const network = deployed.network === true && !history.agent.workspace?.network ? "setup" : deployed.network;
      await holder.workspace?.close();
      holder.workspace = await WorkspaceSession.create(
        task,
        // A rehearsal restores no state outside its folder, and only its setup script has a network.
        isRehearsal(task)
          ? { ...deployed, network: network && "setup", snapshot: undefined, restore: undefined }
          : { ...deployed, network },
        await contextOf(parts.log, task, eventAt(0)),
        parts,
      );
      report(await holder.workspace.open(task, abort));
    } catch (error) {
      if (hasCode(error, "UNAVAILABLE") || abort.aborted) throw error;
      report(recordWorkspaceFailure(parts.id, messageOf(error)));
    }
  });
}

export const LAST_SNAPSHOT = "lastSnapshot";

/** Says whether the task must wait for a snapshot of what its background commands did, before it ends or is let go. */
export function awaitsLastSnapshot(turn: Turn, underWay: ReadonlySet<string>): boolean {
  const { workspace } = turn.holder;
  if (!workspace?.unsettled || !turn.task.workspace?.open || turn.task.life.ending) return false;
  if (!underWay.has(LAST_SNAPSHOT) && !turn.launches.some(({ chore }) => chore === LAST_SNAPSHOT)) {
    const perform: Launch["perform"] = (abort, report) => workspace.settle(abort, report);
    turn.launches.push({ kind: "chore", revision: turn.task.revision, chore: LAST_SNAPSHOT, perform });
  }
  return true;
}
