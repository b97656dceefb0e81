import { toolNamed } from "../../domain/agent/definition.ts";
import { toolsOf } from "../../domain/agent/stages.ts";
import { toolUpdates, updateTools } from "../../domain/agent/tool-updates.ts";
import { canonicalJson, type JsonObject } from "../../domain/core/json.ts";
import { memoize } from "../../domain/core/memoize.ts";
import type { Refusal } from "../../domain/task/call-attempts.ts";
import { type Call, sentAttempts } from "../../domain/task/calls.ts";
import type { ToolSpec } from "../../domain/task/tool-rules.ts";
import type { DeployedTool, Deployment } from "../tools/deployment.ts";
import type { Attempt } from "../tools/executor.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { historyOf } from "./history.ts";

declare module "../worker/feature.ts" {
  interface RunFeature {
    /** Whether the model is shown the tools that its task began with, whatever has been deployed since. */
    keepsToolSchemas?: true;
  }
}

/** A call is validated against the deployed tool's schema, so the model must be shown that schema. */
export function planToolUpdates(unit: UnitOfWork, { tools }: Deployment): void {
  if (unit.hooks("keepsToolSchemas").length > 0) return;
  const changed = historyOf(unit).agent.tools.flatMap((pinned) => {
    const tool = pinned.origin ? undefined : tools.get(pinned.name);
    if (!tool || !schemaDiffers(pinned, tool)) return [];
    const { name, description, parameters } = tool.spec;
    return [{ name, description, parameters }];
  });
  unit.apply(updateTools(changed, unit.eventAt));
}

/**
 * The tool of a call, as its task knows it. A reply from before an upgrade may use only the tools that are offered now.
 * A call that has begun, or is being undone, keeps a tool that an upgrade has dropped.
 */
export function pinnedToolOf(unit: UnitOfWork, call: Call, { tools }: Deployment): ToolSpec | undefined {
  const [{ task }, { agent }] = [unit, historyOf(unit)];
  const isNew = sentAttempts(call) === 0 && call.undoes === null;
  if (isNew && task.context.outdated) return toolsOf(agent, task).find(({ name }) => name === call.tool);
  const isOwed = !isNew && task.model.upgradeRevision !== null;
  return toolNamed(agent, call.tool) ?? (isOwed && call.tool !== null ? tools.get(call.tool)?.spec : undefined);
}

/** Refuses a new call if a deploy has changed its tool's schema since the latest request showed it. */
export function refuseIfSchemaChanged(attempt: Attempt, unit: UnitOfWork, call: Call): Attempt | Refusal {
  if (!unit.task.hasLoop || call.effect !== null || call.undoes !== null || attempt.isLogged) return attempt;
  const { agent, prompt } = historyOf(unit);
  const beforeUpgrade = (unit.task.context.outdated && prompt?.head.tools) || [];
  const known = [...beforeUpgrade, ...toolUpdates(unit.task, unit.eventAt), ...agent.tools];
  const shown = known.find(({ name }) => name === attempt.tool.spec.name);
  if (!shown || !schemaDiffers(shown, attempt.tool)) return attempt;
  const message = "The call was not run, because the tool's schema has changed since you wrote it. Call it again.";
  return { rejected: "arguments", message };
}

export function schemaDiffers({ parameters }: Pick<ToolSpec, "parameters">, { spec, tailored }: DeployedTool): boolean {
  return !tailored && textOf(parameters) !== textOf(spec.parameters);
}

/** Every schema is compared before every request, so its text is cached. */
const textOf = memoize((schema: JsonObject) => canonicalJson(schema));
