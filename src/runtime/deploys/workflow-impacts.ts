import { asObject } from "../../domain/core/json.ts";
import { asText, singleLine } from "../../domain/core/text.ts";
import type { Impact } from "../../domain/deploys/impact.ts";
import { workflowOf } from "../../domain/workflows/state.ts";
import { checkInput } from "../agent/input.ts";
import type { WorkflowCode } from "../workflows/contract.ts";
import { replayCode } from "../workflows/replay.ts";
import type { Candidate, PlanDeps } from "./candidate.ts";
import { partOf } from "./outline.ts";

/** Replays an open workflow against the new code, which runs no step, tool or model. */
export async function workflowImpacts(candidate: Candidate, code: WorkflowCode, deps: PlanDeps): Promise<Impact[]> {
  const { task, own, next, touches } = candidate;
  if (workflowOf(task).since === null) return uncheckedInput(candidate, deps);
  const replayed = await replayCode(deps, task, code);
  if (!replayed) return [];
  const { mismatch, open } = replayed;
  const stuck = (pause: string) => (task.lifecycle.cause === pause ? "STUCK_ALREADY" : "STUCK");
  if (mismatch) {
    const reason = `The workflow would pause. Its log has ${mismatch.logged}, but the new code ${mismatch.actual}.`;
    return [{ severity: stuck("replay"), cause: "replay", reason }];
  }
  if (open.ending?.kind === "threw") {
    const reason = `The workflow would fail, since the new code throws "${singleLine(open.ending.message, 300)}".`;
    // Unless the running code has seen the whole history and gone on to wait, it may be about to throw the same.
    const isNew = touches(partOf(own), "code") || workflowOf(task).suspended !== null;
    return [{ severity: isNew ? "STUCK" : "STUCK_ALREADY", cause: "replay", reason }];
  }
  const varied = workflowOf(task).variation.models?.[0]?.name;
  return [...new Set([...open.models].map(({ asked }) => varied ?? asked.model))]
    .filter((model) => !next.models.has(model))
    .map((model) => ({
      severity: stuck("config"),
      cause: "missing",
      reason: `The workflow would pause, since it asks for the model ${singleLine(model, 80)}, which the config lacks.`,
    }));
}

/** A task that a trigger or a parent has started gets its input checked when it first runs. */
async function uncheckedInput({ task, own, next, touches }: Candidate, { reader, log }: PlanDeps): Promise<Impact[]> {
  const { goal = "", input } = asObject((await reader.eventAt(task.id, task.goalRevision))?.content);
  const checked = await checkInput(next, task.agent, { goal: asText(goal), input }, log.clock);
  if (!("problem" in checked)) return [];
  return [
    {
      severity: touches(partOf(own), "input") ? "STUCK" : "STUCK_ALREADY",
      cause: "input",
      reason: `The workflow would fail. ${singleLine(checked.problem, 300)}`,
    },
  ];
}
