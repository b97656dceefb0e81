import { diverge } from "../../domain/forks/commands.ts";
import { writtenCall } from "../../domain/task/call-payloads.ts";
import type { Call } from "../../domain/task/calls.ts";
import type { EventOf } from "../../domain/task/events.ts";
import { AT_ONCE } from "../../domain/task/policy.ts";
import { failWorkflow, recordStep } from "../../domain/workflows/commands.ts";
import { workflowOf } from "../../domain/workflows/state.ts";
import { recordedOutcomeOf } from "../forks/dry-run.ts";
import type { TaskReader } from "../task/reader.ts";
import { handlerFor } from "../worker/feature.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { callText, type StepRequest, stepId, stepText } from "./requests.ts";

/** Nothing in a dry run takes time, so a loop that waits for the world would never end. */
const STEPS_BEYOND_PARENT_MAX = 1000;

/** Ends a dry run's steps and calls one at a time, in the order in which its parent's ended, so that races end alike. */
export class DryRun {
  /** The revision of each of the parent's steps, by its round and id. */
  private steps: Map<string, number> | undefined;

  constructor(private readonly reader: TaskReader) {}

  /** Takes up one of the steps or of the task's pending calls. It gives the step if that is really to be run. */
  async advance(unit: UnitOfWork, steps: StepRequest[]): Promise<StepRequest | undefined> {
    const { task } = unit;
    const calls = task.calls.filter(({ status, retryAt }) => status === "PENDING" && retryAt === null);
    const { round, isEdited } = workflowOf(task);
    const recorded = await this.recordedSteps(unit);
    const candidates: { at: number | undefined; call?: Call; step?: StepRequest }[] = [
      ...steps.map((step) => ({ step, at: recorded.get(`${round} ${stepId(step)}`) })),
      ...(await Promise.all(calls.map(async (call) => ({ call, at: await recordedOutcomeOf(unit, call) })))),
    ];
    const [{ at, call, step } = { at: undefined }] = candidates.sort((a, b) => (a.at ?? 2 ** 53) - (b.at ?? 2 ** 53));
    const giveUp = (why: string) =>
      void unit.apply(failWorkflow("divergence", `The fork diverged at step ${task.model.steps + 1}: ${why}`));
    const isRecordedOnly = task.fork?.tools === "RECORDED";

    if (task.model.steps > (task.fork?.parent?.recordedUpTo ?? 0) + STEPS_BEYOND_PARENT_MAX)
      return giveUp(`a dry run makes at most ${STEPS_BEYOND_PARENT_MAX} steps of its own.`);
    if (call && at === undefined && isRecordedOnly) {
      const { name = "", arguments: written = "" } = writtenCall(call, unit.eventAt) ?? {};
      return void unit.apply(diverge(call, `the parent has no result for ${callText(name, written)}.`));
    }
    if (call) {
      const action = { kind: "runCall", call, at: AT_ONCE } as const;
      return void (await handlerFor(unit, action)(unit, action));
    }
    if (!step) return undefined;
    if (isEdited && step.isRead && !isRecordedOnly) return step;
    if (at !== undefined) return void (await this.replayStep(unit, step, at));
    if (isRecordedOnly) return giveUp(`the parent has no result for ${stepText(step.name)}.`);
    return step.isRead
      ? step
      : giveUp(`${stepText(step.name)} was not run. If it changes nothing, give it { effect: "read" }.`);
  }

  private async replayStep(unit: UnitOfWork, step: StepRequest, revision: number): Promise<void> {
    const event = (await this.reader.eventAt(unit.task.fork?.parent?.id ?? "", revision)) as EventOf<"StepRecorded">;
    const supplied = { how: "recorded", at: event.data.supplied?.at ?? event.at } as const;
    unit.apply(recordStep(null, step, event.content ?? { name: step.name }, supplied));
  }

  private async recordedSteps({ task: { fork } }: UnitOfWork): Promise<Map<string, number>> {
    if (this.steps) return this.steps;
    const steps = new Map<string, number>();
    const parent = fork?.parent && { id: fork.parent.id, revision: fork.parent.recordedUpTo };
    for await (const { type, data, revision } of parent ? this.reader.timeline.ofTypes(parent, ["StepRecorded"]) : [])
      if (type === "StepRecorded") steps.set(`${data.round} ${stepId(data)}`, revision);
    this.steps = steps;
    return steps;
  }
}
