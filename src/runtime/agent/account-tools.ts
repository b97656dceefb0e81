import { type ToolList, withAccountTools } from "../../domain/agent/account-tools.ts";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import type { Task } from "../../domain/task/task.ts";
import type { TaskReader } from "../task/reader.ts";
import type { AgentVersions } from "./versions.ts";

async function toolListsOf(reader: TaskReader, { id, toolLists }: Task): Promise<ToolList[]> {
  const events = await Promise.all([...toolLists.values()].map((revision) => reader.eventAt(id, revision)));
  return events.filter((event) => event?.type === "ToolsListed");
}

/** A task's agent version, with the tools that its own accounts have listed. */
export async function agentOf(
  { reader, versions }: { reader: TaskReader; versions: AgentVersions },
  task: Task,
): Promise<AgentDefinition> {
  return withAccountTools(await versions.get(task.agentVersion), await toolListsOf(reader, task));
}
