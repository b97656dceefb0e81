import { messageOf } from "../../domain/errors.ts";
import type { Outcome, UnknownOutcome } from "../../domain/task/calls/outcomes.ts";
import { abridge } from "../../domain/text.ts";
import { DeadlineError, withDeadline } from "../async/deadline.ts";
import type { WorkspaceSession } from "../workspace/session.ts";
import type { CallScope } from "./builtin.ts";
import { isToolError, NotSentError, type ToolContext } from "./contract.ts";
import type { Admissible } from "./inspect.ts";

export interface Attempt extends Admissible {
  context: Omit<ToolContext, "signal" | "workspace">;
  scope: CallScope;
  workspace: WorkspaceSession | undefined;
}

const MESSAGE_MAX_BYTES = 32 * 1024;

/** Runs users' tool code, and turns whatever it does into an outcome. */
export class ToolExecutor {
  constructor(private readonly resultMaxBytes: number) {}

  /** Gives up at the tool's timeout or on abort. If the tool answers after that, `onLate` hears it. */
  async run(attempt: Attempt, abort: AbortSignal, onLate: (outcome: Outcome) => void): Promise<Outcome> {
    let running: Promise<Outcome> | undefined;
    try {
      return await withDeadline(attempt.tool.timeoutMs, abort, (signal) => {
        running = this.invoke(attempt, signal);
        return running;
      });
    } catch (error) {
      void running?.then(onLate);
      return unknown(error instanceof DeadlineError ? "timeout" : "abort", error);
    }
  }

  async reconcile(attempt: Attempt, abort: AbortSignal): Promise<Outcome> {
    const { tool, input } = attempt;
    try {
      const found = await withDeadline(tool.timeoutMs, abort, (signal) =>
        tool.reconcile?.(input, contextFor(attempt, signal)),
      );
      if (found?.happened === true) return this.succeeded(attempt, found.result);
      if (found?.happened !== false) return unknown("throw", "The tool could not tell whether the call took effect.");
      return { kind: "failed", message: "The call was cut off and did not take effect." };
    } catch (error) {
      return unknown("throw", error);
    }
  }

  private async invoke(attempt: Attempt, signal: AbortSignal): Promise<Outcome> {
    try {
      return this.succeeded(
        attempt,
        await attempt.tool.run?.(attempt.input, contextFor(attempt, signal), attempt.scope),
      );
    } catch (error) {
      const neverSent = error instanceof NotSentError && attempt.verdict.effect === "irreversible";
      return isToolError(error) || neverSent ? { kind: "failed", message: describe(error) } : unknown("throw", error);
    }
  }

  /** A call that changed something did succeed, even when its result cannot be kept. */
  private succeeded({ verdict }: Attempt, result: unknown): Outcome {
    const unkept = (why: string): Outcome =>
      verdict.effect === "read"
        ? { kind: "failed", message: why }
        : { kind: "succeeded", result: `The call succeeded, but its result was not kept. ${why}` };
    try {
      const text = typeof result === "string" ? result : (JSON.stringify(result) ?? "null");
      const bytes = Buffer.byteLength(text);
      if (bytes > this.resultMaxBytes) {
        return unkept(
          `LIMIT_EXCEEDED: the result has ${bytes} bytes, and limits.toolResultBytes is ${this.resultMaxBytes}.`,
        );
      }
      return { kind: "succeeded", result: typeof result === "string" ? result : JSON.parse(text) };
    } catch (error) {
      return unkept(`The result is neither a string nor JSON: ${describe(error)}`);
    }
  }
}

function contextFor({ context, workspace }: Attempt, signal: AbortSignal): ToolContext {
  return { ...context, signal, ...(workspace && { workspace: workspace.handle(signal) }) };
}

function describe(error: unknown): string {
  return abridge(messageOf(error), MESSAGE_MAX_BYTES);
}

function unknown(cause: UnknownOutcome["cause"], error: unknown): UnknownOutcome {
  return { kind: "unknown", cause, message: describe(error) };
}
