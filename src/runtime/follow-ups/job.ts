import { asUuid, sha256 } from "../../domain/core/digest.ts";
import { isoTime } from "../../domain/core/time.ts";
import {
  changeFollowUp,
  followUpStream,
  type NewFollowUpEvent,
  settleFollowUp,
} from "../../domain/follow-ups/follow-up.ts";
import { ownershipOf } from "../../domain/log/owner.ts";
import { agentProblem, requireAgent } from "../agent/deployment.ts";
import { type StarterDeps, startFromEvent } from "../agent/starter.ts";
import { RunningJobs } from "../cluster/running-jobs.ts";
import { type Job, SCHEDULER } from "../cluster/scheduler.ts";
import type { Logger } from "../core/logger.ts";
import type { FollowUps, FollowUpViews } from "./follow-ups.ts";

const GOAL = "A follow-up that you recorded is due. See to it.";

/** Starts a task for each follow-up that is due, and closes it by how that task ends. */
export function followUpJob(deps: StarterDeps & { followUps: FollowUps; logger: Logger }, views: FollowUpViews): Job {
  const { followUps, reader, versions, deployment } = deps;
  const runningJobs = new RunningJobs(deps);

  async function advance(id: string): Promise<void> {
    const task = asUuid(sha256(JSON.stringify(["follow-up", id])));
    const item = await followUps.change(id, SCHEDULER, async (each, now): Promise<NewFollowUpEvent[]> => {
      if (each.status !== "OPEN") return settleFollowUp(each, (await reader.find(task))?.lifecycle.ending ?? null);
      if ((each.dueAt ?? Infinity) > now) return [];
      if (each.text === null) return changeFollowUp(each, "cancel");
      if (agentProblem(deployment(), each.agent)?.code === "NOT_FOUND")
        return [{ type: "FollowUpClosed", data: { status: "FAILED" }, content: null }];
      const agentVersion = await versions.register(requireAgent(deployment(), each.agent, each.priority));
      return [{ type: "FollowUpCameDue", data: { task, agentVersion }, content: null }];
    });
    if (item.status !== "WORKING" || !item.run) return;
    const { priority, context, text, addedAt, startedBy, run, chain } = item;
    const stream = followUpStream(id);
    const briefing = [{ label: `You recorded this at ${isoTime(addedAt)}`, value: text }];
    const start = {
      id: task,
      agentVersion: run.agentVersion,
      ...ownershipOf(item),
      priority,
      context,
      briefing,
      goal: GOAL,
      conversation: false,
    };
    // For approvals, the task counts as started by whoever started the task that added the follow-up.
    await startFromEvent(
      deps,
      { ...start, origin: { trigger: null, stream, chain } },
      // Stored events have this actor id, so it keeps its name.
      { id: "perdure:ledger", onBehalfOf: startedBy },
      { stream, revision: 0 },
    );
  }

  return {
    name: "wake agents for their follow-ups",
    async run() {
      for (const id of await views.needingWork(deps.clock.now()))
        await runningJobs.run(`follow-up ${id}`, () => advance(id));
    },
  };
}
