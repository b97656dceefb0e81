import type { JsonObject } from "../../core/json.ts";
import type { ToolSpec } from "../../task/tool-rules.ts";
import { providerOf } from "../definition.ts";
import type { Head, Splice } from "../request/splice.ts";
import { toolUpdates } from "../tool-updates.ts";
import type { RenderInput } from "./input.ts";
import { modelOf } from "./input.ts";
import { placeholdersFor } from "./placeholders.ts";
import { ref } from "./quoting.ts";

/** Renders all of the request but its messages. The head is left out if it has not changed. */
export function headOf(
  rendering: RenderInput,
  offered: readonly ToolSpec[],
  format?: JsonObject,
): Pick<Splice, "head"> {
  const { task, agent, previous, eventAt, adapter = "" } = rendering;
  const settings = modelOf(rendering);
  const { name, model, stream } = settings;
  const updates = toolUpdates(task, eventAt);
  const tools = offered.map((tool) => {
    const updated = updates.findIndex((update) => update.name === tool.name);
    const list = agent.tools.includes(tool) ? "tools" : "readers";
    const field = (key: string) =>
      updated < 0
        ? ref("agent", list, agent[list]?.indexOf(tool) ?? -1, key)
        : ref(task.context.tools ?? 0, "tools", updated, key);
    return { name: tool.name, description: field("description"), parameters: field("parameters") };
  });
  // Providers refuse settings for tools in a request that has none.
  const params = Object.entries(settings.params).filter(([key]) => tools.length > 0 || !TOOL_PARAMS.includes(key));
  const provider = providerOf(settings);
  const head: Head = {
    ...{ name, provider, adapter, model, stream, params: Object.fromEntries(params), tools },
    ...(format && { format }),
    ...(provider === "openai" && placeholdersFor(settings, task.context)),
  };
  // After a fork, an upgrade or a new list of tools the same template can stand for other values.
  const { summarized, outdated, relisted } = task.context;
  const hasSameSources = summarized === null && !outdated && !relisted;
  return hasSameSources && previous?.head.logged === JSON.stringify(head) ? {} : { head };
}

const TOOL_PARAMS = ["tool_choice", "parallel_tool_calls", "toolChoice", "toolConfig"];
