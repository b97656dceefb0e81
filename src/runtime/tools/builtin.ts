import { PerdureError } from "../../domain/core/errors.ts";
import type { BuiltinSpec } from "../../domain/task/builtin.ts";
import type { Call } from "../../domain/task/calls.ts";
import type { InlineCall } from "../../domain/task/inline-calls.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Limits } from "../core/limits.ts";
import type { Log } from "../log/log.ts";
import { type CompensationContext, type ToolContext, ToolError } from "./contract.ts";
import type { Deployment } from "./deployment.ts";

/** What a built-in tool may know and use beyond its arguments. Each feature declares what its own tools need. */
export interface CallScope {
  task: Task;
  call: Call;

  deployment: Deployment;
  log: Log;

  limits: Limits;
}

export interface Builtin<Input = unknown> extends BuiltinSpec<Input> {
  inline?(input: Input, scope: CallScope): InlineCall | Promise<InlineCall>;
  run?(input: Input, context: ToolContext, scope: CallScope): unknown;
  compensate?(input: Input, context: CompensationContext, scope: CallScope): unknown;
}

export function builtin<Input>(
  spec: BuiltinSpec<Input>,
  code: Pick<Builtin<Input>, "inline" | "run" | "compensate">,
): Builtin {
  return { ...spec, ...code };
}

/** Turns the runtime's refusals into tool errors for the model. An outage is rethrown, so that it is retried. */
export function withToolErrors<Args extends unknown[]>(
  work: (...args: Args) => Promise<unknown>,
): (...args: Args) => Promise<unknown> {
  return (...args) =>
    work(...args).catch((error) =>
      Promise.reject(
        error instanceof PerdureError && error.code !== "UNAVAILABLE" ? new ToolError(error.message) : error,
      ),
    );
}
