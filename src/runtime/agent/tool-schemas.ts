import type { ToolSpec } from "../../domain/agent/definition.ts";
import { toolUpdates, updateTools } from "../../domain/agent/tool-updates.ts";
import { canonicalJson, type JsonObject } from "../../domain/core/json.ts";
import type { DeployedTool, Deployment } from "../task/deployment.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";

/** A call is judged by the schema of the deployed code that runs it, so that is the one to show the model. */
export function planToolUpdates(unit: UnitOfWork, { tools }: Deployment): void {
  // Its calls are not judged but looked up among its parent's, so it is best shown what its parent was.
  if (unit.task.fork?.tools === "RECORDED") return;
  const changed = unit.history.agent.tools.flatMap((pinned) => {
    const tool = tools.get(pinned.name);
    if (!tool || !differs(pinned, tool)) return [];
    const { name, description, parameters } = tool.spec;
    return [{ name, description, parameters }];
  });
  unit.apply(updateTools(changed, unit.eventAt));
}

/** Whether a deploy has changed the tool's schema since the latest request showed it. */
export function hasChangedSinceShown({ task, history, eventAt }: UnitOfWork, tool: DeployedTool): boolean {
  const shown = [...toolUpdates(task, eventAt), ...history.agent.tools].find(({ name }) => name === tool.spec.name);
  return shown !== undefined && differs(shown, tool);
}

function differs({ parameters }: Pick<ToolSpec, "parameters">, { spec, tailored }: DeployedTool): boolean {
  return !tailored && textOf(parameters) !== textOf(spec.parameters);
}

/** Every schema is compared before every request. */
const texts = new WeakMap<JsonObject, string>();

function textOf(schema: JsonObject): string {
  const text = texts.get(schema) ?? canonicalJson(schema);
  texts.set(schema, text);
  return text;
}
