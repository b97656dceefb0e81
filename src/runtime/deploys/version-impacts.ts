/** How a deploy affects the steps that a task has yet to take, by what its version of the agent needs. */

import { providerOf } from "../../domain/agent/definition.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { sameJson } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import { holdersOf } from "../../domain/credentials/credential.ts";
import type { Impact } from "../../domain/deploys/impact.ts";
import { needsOf } from "../../domain/task/needs.ts";
import { approvalsAsked, stricterEffect, stricterRule, type ToolSpec } from "../../domain/task/tool-rules.ts";
import { currentModel, migratedFields, missingFrom } from "../agent/deployment.ts";
import { schemaDiffers } from "../agent/pinned-tools.ts";
import { deployedTool } from "../tools/deployment.ts";
import { missingWorkspace } from "../workspaces/handlers.ts";
import type { Candidate, PlanDeps } from "./candidate.ts";
import { partOf, partOfTool } from "./outline.ts";

/** No worker claims a task while anything of its version is missing. */
export function missingParts({ task, own, next, touches }: Candidate): Impact[] {
  const missing = [...new Set([...missingFrom(own, next, needsOf(task)), ...missingWorkspace(task, next)])];
  if (missing.length === 0) return [];
  const waiting = next.waiting.get(task.agent);
  const isNew = (part: string) =>
    /^(tool|MCP server|model|agent|workflow) /.test(part) ? touches(part) : touches(partOf(own), "checks", "workspace");
  const isStuckNow = missing.some(isNew) || (waiting !== undefined && touches(partOf(own), "awaitedTools"));
  const reason = `The config lacks ${missing.join(", ")}, so no worker would take the task. ${waiting ?? ""}`.trim();
  return [{ severity: isStuckNow ? "STUCK" : "STUCK_ALREADY", cause: "missing", reason }];
}

/** The rules for the answers that the task has yet to give. A stage's `next` can lead back to any other. */
function answersAhead({ task: { stages }, own }: Candidate) {
  if (own.stages.length === 0) return [{ name: "", verification: own.verification, routed: false }];
  const ahead = own.stages.slice(own.stages.findIndex(({ name }) => name === (stages.due ?? stages.current)?.stage));
  return ahead.some(({ routed }) => routed) ? own.stages : ahead;
}

const judgedByCode = (candidate: Candidate) =>
  answersAhead(candidate).filter(({ verification, routed }) => routed || verification?.checks.length);

const stuck = ({ task }: Candidate) => (task.lifecycle.cause === "config" ? "STUCK_ALREADY" : "STUCK");

export function newStages(candidate: Candidate): Impact[] {
  const { own, next, touches } = candidate;
  if (!touches(partOf(own), "stages", "checks")) return [];
  const deployed = next.agents.get(own.name)?.stages.map(({ name }) => name) ?? [];
  return answersAhead(candidate).flatMap(({ name, routed }): Impact[] => {
    const source = routed ? next.code.get(own.name)?.answers.get(name)?.nextSource : undefined;
    const targets = source === undefined ? [] : targetsOf(source, deployed);
    const lacked = targets.filter((target) => !own.stages.some((stage) => stage.name === target));
    const reason = `The task would pause when the stage "${name}" leads to "${lacked.join('" or "')}", which its version lacks.`;
    return lacked.length > 0 ? [{ severity: stuck(candidate), cause: "stage", reason }] : [];
  });
}

/**
 * A `next` function cannot be asked, since its answer has not been given yet. It is taken to lead to the stages that its
 * source has in quotes, or to any stage if it has none.
 */
function targetsOf(source: string, stages: string[]): string[] {
  const quoted = stages.filter((name) => ['"', "'", "`"].some((quote) => source.includes(quote + name + quote)));
  return quoted.length > 0 ? quoted : stages;
}

export function otherResults(candidate: Candidate): Impact[] {
  const { own, next, touches } = candidate;
  const deployed = next.code.get(own.name)?.answers;
  const differs = judgedByCode(candidate).some(
    ({ name, verification }) =>
      deployed?.has(name) && !sameJson(verification?.result ?? null, deployed.get(name)?.result?.json ?? null),
  );
  if (!differs || !touches(partOf(own), "verification", "stages")) return [];
  const reason = "The new checks would get a result of the old schema. If one throws a TypeError, the task pauses.";
  return [{ severity: "CHANGED", cause: "result", reason }];
}

export function failedMigration(candidate: Candidate): Impact[] {
  const { task, own, next } = candidate;
  try {
    migratedFields(task, own, next);
    return [];
  } catch (error) {
    const pauses = judgedByCode(candidate).length > 0;
    const outcome = pauses ? "The task would pause at its next check." : "Its state could not be read.";
    const reason = `A migration of the state fields throws: ${singleLine(messageOf(error), 300)}. ${outcome}`;
    return [{ severity: pauses ? stuck(candidate) : "CHANGED", cause: "state", reason }];
  }
}

export function otherTools({ task, own, next, touches }: Candidate): Impact[] {
  return own.tools.flatMap((pinned): Impact[] => {
    const [tool, part] = [deployedTool(next, pinned.name, pinned), partOfTool(pinned.name, pinned)];
    if (!tool) return [];
    const rules = touches(part, "effect", "approval", "rules") ? stricterRules(pinned, tool.spec) : [];
    const input = task.hasLoop && touches(part, "input") && schemaDiffers(pinned, tool);
    const shown = `The model would be shown the new input of ${pinned.name}.`;
    const judged = `Calls to ${pinned.name} would ${rules.join(", and ")}.`;
    return [
      ...(input ? [{ severity: "CHANGED", cause: "input", reason: shown } as const] : []),
      ...(rules.length > 0 ? [{ severity: "CHANGED", cause: "rules", reason: judged } as const] : []),
    ];
  });
}

/** In words that follow "would". Laxer rules never reach an open task. */
function stricterRules(pinned: ToolSpec, deployed: ToolSpec): string[] {
  const [effect, rule] = [
    stricterEffect(pinned.effect, deployed.effect),
    stricterRule(pinned.approval, deployed.approval),
  ];
  const hasOtherCode = pinned.approvalCode !== deployed.approvalCode;
  return [
    effect !== pinned.effect && `count as ${effect}`,
    rule && !sameJson(rule, pinned.approval) && `need ${approvalsAsked(rule)}, by the new rule`,
    hasOtherCode &&
      (pinned.approvalCode
        ? "need an approver, since their approval function is gone"
        : "be judged by an approval function"),
  ].filter((text) => typeof text === "string");
}

export function otherModels({ own, next, touches }: Candidate): Impact[] {
  return [...own.models, ...(own.transcribers ?? [])].flatMap((pinned): Impact[] => {
    const model = currentModel(pinned, next);
    const isSame = model.model === pinned.model && providerOf(model) === providerOf(pinned);
    if (isSame || !touches(`model ${pinned.name}`, "provider", "model")) return [];
    const reason = `Requests to the model ${pinned.name} would go to ${model.model}, of ${providerOf(model)}.`;
    return [{ severity: "CHANGED", cause: "model", reason }];
  });
}

/** A fallback whose credential is missing is passed over, so only the first model counts. */
export async function missingCredentials(
  { task, own, next, touches }: Candidate,
  { vault }: PlanDeps,
): Promise<Impact[]> {
  const [model] = own.models;
  if (!model || !touches(`model ${model.name}`, "credentials")) return [];
  for (const name of next.models.get(model.name)?.credentials ?? []) {
    const reason = `The model ${model.name} would need the credential ${name}, which the task lacks.`;
    if (!(await vault.has(holdersOf(task), name, "model"))) return [{ severity: "STUCK", cause: "credential", reason }];
  }
  return [];
}

export function removedDelegates({ own, next, touches }: Candidate): Impact[] {
  return own.delegates
    .filter((name) => !next.agents.has(name) && (touches(`agent ${name}`) || touches(`workflow ${name}`)))
    .map((name) => ({ severity: "CHANGED", cause: "delegate", reason: `Delegating to ${name} would fail.` }));
}
