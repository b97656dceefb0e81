import type { BuiltinSpec } from "../../domain/agent/builtin.ts";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { PerdureError } from "../../domain/errors.ts";
import type { InnerAct } from "../../domain/task/calls/inner.ts";
import type { Call } from "../../domain/task/calls/state.ts";
import type { Task } from "../../domain/task/task.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { Deployment } from "../deployment.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Limits } from "../limits.ts";
import type { EventLog } from "../log/event-log.ts";
import type { Memories } from "../memory/memories.ts";
import type { TaskReader } from "../task/reader.ts";
import type { Folder } from "../workspace/ports.ts";
import type { CompensationContext, ToolContext } from "./contract.ts";
import { ToolError } from "./contract.ts";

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
  ledger: Ledger;
  memories: Memories;
  folder: Folder | undefined;
}

export interface Builtin<Input = unknown> extends BuiltinSpec<Input> {
  act?(input: Input, scope: CallScope): InnerAct | Promise<InnerAct>;
  run?(input: Input, context: ToolContext, scope: CallScope): unknown;
  compensate?(input: Input, context: CompensationContext, scope: CallScope): unknown;
}

export function builtin<Input>(
  spec: BuiltinSpec<Input>,
  code: Pick<Builtin<Input>, "act" | "run" | "compensate">,
): Builtin {
  return { ...spec, ...code };
}

/** Makes the runtime's own refusals known failures, which the model is told. An outage stays one to try again. */
export function refusable<Args extends unknown[]>(
  work: (...args: Args) => Promise<unknown>,
): (...args: Args) => Promise<unknown> {
  return (...args) =>
    work(...args).catch((error) =>
      Promise.reject(
        error instanceof PerdureError && error.code !== "UNAVAILABLE" ? new ToolError(error.message) : error,
      ),
    );
}
