import { messageOf } from "../../domain/core/errors.ts";
import { parseBoundedJson } from "../../domain/core/json-size.ts";
import { truncate } from "../../domain/core/text.ts";
import { type Scrub, scrubJson } from "../../domain/redaction/redaction.ts";
import type { Attachment } from "../../domain/task/attachments.ts";
import { ATTACHMENTS_MAX } from "../../domain/task/attachments.ts";
import type { Outcome, UnknownOutcome } from "../../domain/task/call-attempts.ts";
import { sentAttempts } from "../../domain/task/calls.ts";
import type { Clock } from "../core/clock.ts";
import { type Abortable, DeadlineError, underDeadline, withSignal } from "../core/deadline.ts";
import { waitForSlice } from "../core/slices.ts";
import type { CallScope } from "./builtin.ts";
import type { CodeHost } from "./code-host.ts";
import { PLAIN_HOST } from "./code-host.ts";
import {
  BusyError,
  HeldError,
  isToolError,
  NotSentError,
  ServerAwayError,
  type TaskContext,
  type ToolContext,
} from "./contract.ts";
import type { NewFile } from "./files.ts";
import { scrubFile, splitResult } from "./files.ts";
import type { ValidatedCall } from "./validate.ts";

export interface Attempt extends ValidatedCall {
  context: TaskContext & Pick<ToolContext, "idempotencyKey">;
  scope: CallScope;
  host: CodeHost;
  /** Stores a file that the tool has returned. */
  keepFile?(file: NewFile): Promise<Attachment>;
  /** Hides the secrets that the tool may know by now. All that comes from the tool passes through it. */
  scrub?(): Scrub | undefined;
}

export const MESSAGE_MAX_BYTES = 32 * 1024;
/** Code that reads a result recurses, so a deeper result is kept as JSON text, like one with too many values. */
export const RESULT_DEPTH_MAX = 256;

/** As `underDeadline`, and it also rejects on an error that the work raises outside its own promise. */
export type RunUserCode = <T>(
  clock: Clock,
  name: string,
  timeoutMs: number,
  abort: AbortSignal,
  work: Work<T>,
) => Promise<T>;
type Work<T> = (abortable: Abortable) => T | Promise<T>;

/** A result as it was when the tool returned it. */
type Returned = { kind: "returned"; attempt: Attempt } & ReturnType<typeof splitResult>;

/** Runs users' tool code, and turns whatever it does into an outcome. */
export class ToolExecutor {
  constructor(
    private readonly clock: Clock,
    private readonly resultMaxBytes: number,
    private readonly runUserCode: RunUserCode = (clock, _name, ...rest) => underDeadline(clock, ...rest),
  ) {}

  /** Gives up on a timeout, an abort or a stray error. After a timeout or abort, a late outcome goes to `onLate`. */
  async run(attempt: Attempt, abort: AbortSignal, onLate: (outcome: Outcome) => void): Promise<Outcome> {
    let running: Promise<Outcome | Returned> | undefined;
    return this.within(attempt, abort, (abortable) => {
      running = this.invoke(attempt, abortable);
      return running;
    }).then(asOutcome, (error) => {
      const isTimeout = error instanceof DeadlineError;
      // A tool that returns after a stray error has not seen that error, so its result cannot be trusted.
      if (!isTimeout && !abort.aborted) return unknown("throw", error, attempt);
      void running?.then(asOutcome).then(onLate);
      return unknown(isTimeout ? "timeout" : "abort", error);
    });
  }

  async reconcile(attempt: Attempt, abort: AbortSignal): Promise<Outcome> {
    const { tool, input } = attempt;
    try {
      const found = await this.within(attempt, abort, (abortable) =>
        tool.reconcile?.(input, contextFor(attempt, abortable)),
      );
      if (found?.happened === true) return await asOutcome(this.returned(attempt, found.result));
      if (found?.happened !== false) return unknown("throw", "The tool could not tell whether the call took effect.");
      return { kind: "failed", message: "The call was cut off and did not take effect." };
    } catch (error) {
      return unknown("throw", error, attempt);
    }
  }

  /** Only tools that reach outside are watched for stray errors. The others share the runtime's own connections. */
  private within<T>({ tool, context }: Attempt, abort: AbortSignal, work: Work<T>): Promise<T> {
    return tool.spec.reach === "world"
      ? this.runUserCode(this.clock, `tool call ${context.idempotencyKey}`, tool.timeoutMs, abort, work)
      : underDeadline(this.clock, tool.timeoutMs, abort, work);
  }

  private async invoke(attempt: Attempt, abortable: Abortable): Promise<Outcome | Returned> {
    try {
      return this.returned(
        attempt,
        await attempt.tool.run?.(attempt.input, contextFor(attempt, abortable), attempt.scope),
      );
    } catch (error) {
      return outcomeOfError(attempt, error);
    }
  }

  private returned(attempt: Attempt, result: unknown): Outcome | Returned {
    try {
      const { text, isJson, files } = splitResult(result);
      const bytes = Buffer.byteLength(text);
      if (bytes > this.resultMaxBytes) {
        return unkept(
          attempt,
          `LIMIT_EXCEEDED: the result has ${bytes} bytes, and limits.toolResultBytes is ${this.resultMaxBytes}.`,
        );
      }
      return { kind: "returned", attempt, text, isJson, files };
    } catch (error) {
      return unkept(attempt, `The result is neither a string nor JSON: ${describe(error, attempt)}`);
    }
  }
}

/** A call that changed something did succeed, even when its result cannot be kept. */
function unkept({ verdict }: Attempt, why: string): Outcome {
  return verdict.effect === "read"
    ? { kind: "failed", message: why }
    : { kind: "succeeded", result: `The call succeeded, but its result was not kept. ${why}` };
}

/** This runs after the deadline is lifted, since waiting for a time slice or a store must not count against the tool. */
async function asOutcome(ending: Outcome | Returned): Promise<Outcome> {
  if (ending.kind !== "returned") return ending;
  await waitForSlice(ending.text.length);
  const { attempt, text, isJson, files } = ending;
  const limits = { jsonDepth: RESULT_DEPTH_MAX, jsonValues: attempt.scope.limits.jsonValues };
  const value = isJson ? parseBoundedJson(text, limits) : undefined;
  const scrub = attempt.scrub?.();
  const whole = value === undefined ? text : value;
  const result = scrub ? scrubJson(whole, scrub) : whole;
  if (files.length === 0) return { kind: "succeeded", result };
  const { attachments, problems } = await keepFiles(
    attempt,
    scrub ? files.map((each) => scrubFile(each, scrub)) : files,
  );
  return {
    kind: "succeeded",
    result: problems.length > 0 ? [scrub?.(text) ?? text, ...problems].join("\n") : result,
    attachments,
  };
}

/** A file that cannot be kept costs neither the others nor the result. */
async function keepFiles({ keepFile }: Attempt, files: Returned["files"]) {
  const attachments = new Map<string, Attachment>();
  const problems: string[] = [];
  for (const [index, file] of files.slice(0, ATTACHMENTS_MAX).entries()) {
    try {
      const kept = "sha256" in file ? file : await keepFile?.(file);
      if (kept) attachments.set(kept.id, kept);
    } catch (error) {
      problems.push(`[File ${index + 1} of the result was not kept. ${describe(error)}]`);
    }
  }
  if (files.length > ATTACHMENTS_MAX)
    problems.push(`[Only the first ${ATTACHMENTS_MAX} of the result's ${files.length} files were kept.]`);
  return { attachments: [...attachments.values()], problems };
}

function outcomeOfError(attempt: Attempt, error: unknown): Outcome {
  const {
    verdict: { effect },
    scope,
  } = attempt;
  try {
    if (error instanceof HeldError) return { kind: "failed", message: error.message, unsent: { heldBy: error.event } };
    if (error instanceof ServerAwayError)
      return { kind: "failed", message: describe(error, attempt), unsent: "serverAway" };
    const followsAnother = sentAttempts(scope.call) > 0 && effect !== "read";
    if (error instanceof BusyError && followsAnother)
      return unknown("abort", `An earlier attempt may still be under way. ${messageOf(error)}`, attempt);
    const neverSent = error instanceof NotSentError && effect === "irreversible";
    if (isToolError(error) || neverSent) return { kind: "failed", message: describe(error, attempt) };
  } catch {
    // A thrown value that itself throws when inspected is treated as an unknown outcome.
  }
  return unknown("throw", error, attempt);
}

/** A feature that wraps the tool may add more. */
function contextFor({ context, host }: Attempt, abortable: Abortable): ToolContext {
  return Object.assign(
    withSignal(abortable),
    context,
    host === PLAIN_HOST ? undefined : host.context(abortable.signal),
  ) as ToolContext;
}

function describe(error: unknown, attempt?: Attempt): string {
  const message = messageOf(error);
  return truncate(attempt?.scrub?.()?.(message) ?? message, MESSAGE_MAX_BYTES);
}

function unknown(cause: UnknownOutcome["cause"], error: unknown, attempt?: Attempt): UnknownOutcome {
  return { kind: "unknown", cause, message: describe(error, attempt) };
}
