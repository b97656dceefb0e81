import { messageOf } from "../../domain/core/errors.ts";
import { asObject } from "../../domain/core/json.ts";
import { truncate } from "../../domain/core/text.ts";
import { backoffMs } from "../../domain/core/time.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { recordStep, type StepContent } from "../../domain/workflows/commands.ts";
import type { Thrown } from "../../domain/workflows/events.ts";
import { workflowOf } from "../../domain/workflows/state.ts";
import type { Clock } from "../core/clock.ts";
import { withSignal } from "../core/deadline.ts";
import type { Limits } from "../core/limits.ts";
import { pause } from "../core/notifier.ts";
import type { RunUserCode } from "../tools/executor.ts";
import { MESSAGE_MAX_BYTES } from "../tools/executor.ts";
import { STEP_CODE } from "./contract.ts";
import { type StepRequest, stepId } from "./requests.ts";
import { storable } from "./values.ts";

export interface StepDeps {
  clock: Clock;
  limits: Limits;
  runUserCode: RunUserCode;
}

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 30_000;

/** Runs a step, and gives the command that records it. A step that is cut off records nothing, and so runs again. */
export async function runStep(
  deps: StepDeps,
  task: Task,
  step: StepRequest,
  abort: AbortSignal,
  isHalted: () => boolean,
): Promise<Command | undefined> {
  const { clock, limits, runUserCode } = deps;
  const { round, epoch } = workflowOf(task);
  const idempotencyKey = `${task.id}.${round}.${stepId(step)}`;
  const record = (outcome: Omit<StepContent, "name">) => recordStep(epoch, step, { name: step.name, ...outcome });
  for (let failures = 0; !abort.aborted && (failures === 0 || !isHalted()); failures++) {
    let hasReturned = false;
    try {
      const value = await runUserCode(clock, `${STEP_CODE} ${idempotencyKey}`, step.timeoutMs, abort, (abortable) =>
        step.run(Object.assign(withSignal(abortable), { idempotencyKey })),
      );
      hasReturned = true;
      return record(
        value === undefined ? {} : { result: storable(`The result of the step "${step.name}"`, value, limits) },
      );
    } catch (error) {
      if (abort.aborted) break;
      if (hasReturned || failures >= step.retries) return record({ error: thrownOf(error) });
      await pause(clock, backoffMs(failures, FIRST_BACKOFF_MS, MAX_BACKOFF_MS), abort);
    }
  }
  return undefined;
}

function thrownOf(error: unknown): Thrown {
  const message = truncate(messageOf(error), MESSAGE_MAX_BYTES);
  const { name, code, status } = error instanceof Error ? asObject(error) : asObject(null);
  return {
    name: typeof name === "string" ? name : "Error",
    message,
    ...((typeof code === "string" || Number.isFinite(code)) && { code: code as string | number }),
    ...(Number.isFinite(status) && { status: status as number }),
  };
}
