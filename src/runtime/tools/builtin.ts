import type { BuiltinSpec } from "../../domain/agent/builtin.ts";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import type { InnerAct } from "../../domain/task/calls/inner.ts";
import type { Call } from "../../domain/task/calls/state.ts";
import type { Task } from "../../domain/task/task.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { Deployment } from "../deployment.ts";
import type { Limits } from "../limits.ts";
import type { EventLog } from "../log/event-log.ts";
import type { TaskReader } from "../task/reader.ts";
import type { Folder } from "../workspace/ports.ts";
import type { ToolContext } from "./contract.ts";

/** What a built-in tool may know and use beyond its arguments. */
export interface CallScope {
  task: Task;
  call: Call;
  agent: AgentDefinition;
  deployment: Deployment;
  log: EventLog;
  reader: TaskReader;
  versions: AgentVersions;
  limits: Limits;
  folder: Folder | undefined;
}

export interface Builtin<Input = unknown> extends BuiltinSpec<Input> {
  act?(input: Input, scope: CallScope): InnerAct | Promise<InnerAct>;
  run?(input: Input, context: ToolContext, scope: CallScope): unknown;
}

export function builtin<Input>(spec: BuiltinSpec<Input>, code: Pick<Builtin<Input>, "act" | "run">): Builtin {
  return { ...spec, ...code };
}
