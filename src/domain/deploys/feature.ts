import { forOtherAgent } from "../agent/context.ts";
import { NO_ATTEMPTS, NO_RETRIES } from "../agent/model.ts";
import { hasFinalAnswer } from "../agent/policy.ts";
import type { Stages } from "../agent/stages.ts";
import { capsByTool } from "../task/budget.ts";
import type { EventOf } from "../task/events.ts";
import type { Feature } from "../task/feature.ts";
import type { Task } from "../task/task.ts";
import { upgradeEvents } from "./events.ts";

type UpgradeEvents = typeof upgradeEvents;
declare module "../task/events.ts" {
  interface TaskEventTypes extends UpgradeEvents {}
}

type TaskUpgraded = EventOf<"TaskUpgraded">;

/** Moves open tasks to another version of their agent. */
export const deploysFeature: Feature = {
  taskEvents: upgradeEvents,
  evolve: (task, event) => (event.type === "TaskUpgraded" ? upgraded(task, event) : undefined),
};

function upgraded(task: Task, { data, content, revision }: TaskUpgraded): Partial<Task> {
  const { limits, caps, stepsPerTurn = null } = data.budget;
  return {
    agentVersion: data.agentVersion,
    budget: { ...task.budget, limits, stepsPerTurn, caps: capsByTool(caps) },
    model: { ...task.model, ...NO_RETRIES, maxRepeats: data.maxRepeats, upgradeRevision: revision },
    context: forOtherAgent(task.context),
    billing: { ...task.billing, costedModel: null },
    transcription: { ...task.transcription, ...NO_ATTEMPTS },
    conversation: { ...task.conversation, idleMs: data.idleMs },
    delegation: { ...task.delegation, maxDepth: data.maxDepth },
    undo: { ...task.undo, onFailure: data.undoOnFailure },
    memory: task.memory && { ...task.memory, ...data.memory },
    fields: content?.fields ?? task.fields,
    stages: upgradedStages(task.stages, data.stage),
    // An answer that was final stays so. Any other is judged from the beginning, by the new rules.
    verification: { ...task.verification, answers: data.answers, checked: null, passed: hasFinalAnswer(task) },
  };
}

function upgradedStages(stages: Stages, stage: TaskUpgraded["data"]["stage"]): Stages {
  const { current, due } = stages;
  if (!stage) return stages;
  if (due || !current) return { ...stages, due: { stage: stage.name, attempt: due?.attempt ?? 1 } };
  const mayRestart = current.attempt <= stage.restarts;
  return { ...stages, current: { ...current, stage: stage.name, steps: stage.steps, mayRestart } };
}
