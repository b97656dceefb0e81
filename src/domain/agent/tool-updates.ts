import { sameJson } from "../core/json.ts";
import type { EventAt } from "../task/call-payloads.ts";
import type { ContentOf } from "../task/events.ts";
import type { Command, Task } from "../task/task.ts";

type ToolUpdate = ContentOf<"ToolsUpdated">["tools"][number];

/** The tools that requests show instead of the agent version's own. A fork to another version starts with none. */
export function toolUpdates({ context, agentVersion }: Task, eventAt: EventAt): ToolUpdate[] {
  const event = context.tools === null ? undefined : eventAt(context.tools);
  return event?.type === "ToolsUpdated" && event.data.agentVersion === agentVersion ? (event.content?.tools ?? []) : [];
}

export const updateTools =
  (tools: ToolUpdate[], eventAt: EventAt): Command =>
  (task) =>
    sameJson(tools, toolUpdates(task, eventAt))
      ? []
      : [{ type: "ToolsUpdated", data: { agentVersion: task.agentVersion }, content: { tools } }];
