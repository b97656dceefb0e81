/** How a deploy affects the calls that are open, and the approvals that they wait for. */

import { mayBeListed } from "../../domain/agent/account-tools.ts";
import { type AgentDefinition, toolNamed } from "../../domain/agent/definition.ts";
import { sameJson } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { Impact } from "../../domain/deploys/impact.ts";
import { stricterVerdict } from "../../domain/task/call-attempts.ts";
import { publicCallId } from "../../domain/task/call-ids.ts";
import { type Call, isOpen } from "../../domain/task/calls.ts";
import { approvalsAsked, type ToolSpec } from "../../domain/task/tool-rules.ts";
import { versionForOpenTask } from "../../domain/workflows/commands.ts";
import { deployedTool } from "../tools/deployment.ts";
import { contextOf } from "../tools/task-context.ts";
import { validateCall } from "../tools/validate.ts";
import type { Candidate, PlanDeps } from "./candidate.ts";
import { partOfTool } from "./outline.ts";

type Verdict = Pick<Impact, "cause" | "reason">;

export async function callImpacts(candidate: Candidate, deps: PlanDeps): Promise<Impact[]> {
  const { task } = candidate;
  const impacts: Impact[] = [];
  for (const call of task.calls) {
    const { tool } = call;
    // A running call ends under the code that began it.
    if (tool === null || !isOpen(call) || call.status === "RUNNING" || isEarlierDeploys(candidate, tool)) continue;
    const found = await impactOn(call, tool, candidate, deps);
    const about = { id: publicCallId(task.id, call), tool, awaitsApproval: call.status === "AWAITING_APPROVAL" };
    if (found) impacts.push({ severity: "CHANGED", ...found, call: about });
  }
  return impacts;
}

/** Whether the tool already differs from the task's own, and this deploy leaves it as it is. */
function isEarlierDeploys({ own, next, touches }: Candidate, name: string): boolean {
  const rulesOf = (spec: ToolSpec | undefined) =>
    spec ? [spec.parameters, spec.effect, spec.approval, spec.approvalCode] : null;
  const pinned = toolNamed(own, name);
  const isAsPinned = sameJson(rulesOf(pinned), rulesOf(deployedTool(next, name, pinned)?.spec));
  return !isAsPinned && !touches(partOfTool(name, pinned), "input", "effect", "approval", "rules");
}

/** The version under which the call would be judged. */
function versionFor({ task, own, next }: Candidate): AgentDefinition {
  const deployed = task.workflow && !task.lifecycle.ending ? next.agents.get(own.name) : undefined;
  if (!deployed) return own;
  const version = versionForOpenTask(own, deployed);
  const listed = own.tools.filter(({ name, origin }) => origin && mayBeListed(deployed, name));
  return { ...version, tools: [...version.tools, ...listed] };
}

async function impactOn(call: Call, name: string, candidate: Candidate, deps: PlanDeps): Promise<Verdict | undefined> {
  const { task, own, next } = candidate;
  const { reader, log, limits } = deps;
  const tool = deployedTool(next, name, toolNamed(own, name));
  // An upgrade may have dropped the tool of a call that had begun.
  const pinned = toolNamed(versionFor(candidate), name) ?? (task.workflow ? undefined : tool?.spec);
  if (!tool || !pinned)
    return { cause: "missing", reason: `The call to ${name} could not run, since its tool is gone.` };
  const args = await reader.rawArgumentsOf(task.id, call);
  if (args === undefined) return undefined;

  const isAssessed = call.effect !== null;
  const validated = await validateCall(name, args, {
    pinned,
    // An approval function may reach the outside, so it is not asked.
    tool: { ...tool, approval: async () => tool.spec.approval },
    context: await contextOf(log, task, await reader.eventAt(task.id, 0)),
    jsonDepth: limits.jsonDepth,
    log,
    logged: isAssessed || call.undoes !== null ? await reader.argumentsOf(task.id, call) : undefined,
  });
  const hasOtherInput = !tool.tailored && !sameJson(toolNamed(own, name)?.parameters, tool.spec.parameters);
  if ("rejected" in validated) {
    // Arguments that were never checked may be wrong by the running schema too.
    if (!isAssessed && !hasOtherInput) return undefined;
    return { cause: "input", reason: `The call to ${name} would be refused. ${singleLine(validated.message, 300)}` };
  }
  if (!isAssessed) {
    const reason = `The call to ${name} would be refused, since it was written for the old input.`;
    return task.hasLoop && hasOtherInput && !validated.isLogged ? { cause: "input", reason } : undefined;
  }
  if (!validated.isLogged) {
    const again = call.rule ? ", and need its approvals again" : "";
    return { cause: "input", reason: `The call to ${name} would get other arguments from the new schema${again}.` };
  }
  const { approval, effect } = stricterVerdict(task, call, validated.verdict);
  if (approval && !sameJson(approval, call.rule))
    return { cause: "rules", reason: `The call to ${name} would need ${approvalsAsked(approval)}, by the new rule.` };
  return effect === call.effect
    ? undefined
    : { cause: "rules", reason: `The call to ${name} would count as ${effect}.` };
}
