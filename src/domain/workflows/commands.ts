import type { AgentDefinition } from "../agent/definition.ts";
import type { Json } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import { requireOwner } from "../task/claim.ts";
import type { ContentOf, EventOf, FailureCause } from "../task/events.ts";
import { pausedBecause } from "../task/lifecycle.ts";
import type { Command } from "../task/task.ts";
import { type Workflow, workflowOf } from "./state.ts";

export type StepId = Pick<EventOf<"StepRecorded">["data"], "key" | "nth">;
export type StepContent = ContentOf<"StepRecorded">;

/** Records a step's outcome, unless the task has ended, changed hands or started afresh since the step began. */
export const recordStep =
  (
    epoch: number | null,
    { key, nth }: StepId,
    content: StepContent,
    supplied?: EventOf<"StepRecorded">["data"]["supplied"],
  ): Command =>
  (task) => {
    const { round, epoch: current } = workflowOf(task);
    if (task.lifecycle.ending || (epoch ?? current) !== current) return [];
    const data = {
      step: task.model.steps + 1,
      round,
      key,
      nth,
      succeeded: !content.error,
      ...(supplied && { supplied }),
    };
    return [{ type: "StepRecorded", data, content }];
  };

export const acceptInput =
  (input: Json): Command =>
  () => [{ type: "WorkflowInputChecked", data: {}, content: { input } }];

export const takeChange =
  (key: string, name: string): Command =>
  (task) =>
    workflowOf(task).changes.includes(key) ? [] : [{ type: "WorkflowChangeTaken", data: { key }, content: { name } }];

export const confirmReplay =
  (worker: string, agentVersion: string): Command =>
  (task) => {
    requireOwner(task, worker);
    const isNew = agentVersion !== task.agentVersion;
    return isNew || workflowOf(task).needsReplay
      ? [{ type: "WorkflowReplayed", data: { agentVersion, isNew }, content: null }]
      : [];
  };

export const suspendWorkflow =
  (data: NonNullable<Workflow["suspended"]>): Command =>
  () => [{ type: "WorkflowSuspended", data, content: null }];

const IDLE_ROUNDS_MAX = 1000;

/** A loop that never asks for anything would only fill the log, so it pauses the task. */
export const continueWorkflow =
  (agentVersion: string, input: Json, now: Instant): Command =>
  (task) => [
    workflowOf(task).idleRounds < IDLE_ROUNDS_MAX
      ? { type: "WorkflowContinued", data: { agentVersion, now }, content: { input } }
      : pausedBecause(
          "repetition",
          `The code has started afresh ${IDLE_ROUNDS_MAX} times in a row with no step, call or wait.`,
        ),
  ];

export const completeWorkflow =
  (result: Json): Command =>
  () => [
    { type: "WorkflowReturned", data: {}, content: { result } },
    { type: "TaskCompleted", data: {}, content: null },
  ];

export const failWorkflow =
  (cause: FailureCause, message: string): Command =>
  () => [{ type: "TaskFailed", data: { cause }, content: { message } }];

/**
 * The version that an open task takes from a deploy. It has the new code and tools, but a tool keeps the rules that the
 * task knew it by, so that they never become laxer.
 */
export function versionForOpenTask(pinned: AgentDefinition, deployed: AgentDefinition): AgentDefinition {
  const tools = deployed.tools.map((tool) => {
    const { effect, approval, approvalCode } = pinned.tools.find(({ name }) => name === tool.name) ?? tool;
    return { ...tool, effect, approval, approvalCode };
  });
  return { ...deployed, tools };
}
