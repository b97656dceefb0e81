import type { AgentDefinition } from "../../agent/definition.ts";
import type { TaskDraft } from "../events.ts";
import type { FailureCause } from "../lifecycle/events.ts";
import type { Command, Task } from "../task.ts";
import type { EarlierCalls } from "./events.ts";

export const startStage =
  (agent: AgentDefinition, earlierCalls?: EarlierCalls): Command =>
  ({ stages: { due } }) => {
    const stage = agent.stages.find(({ name }) => name === due?.stage);
    if (!due || !stage) throw new Error(`Agent ${agent.name} has no stage ${due?.stage}.`);
    const data = {
      ...due,
      mayRestart: due.attempt <= stage.restarts,
      steps: stage.steps,
      answers: stage.verification.attempts,
      ...(earlierCalls && { earlierCalls }),
    };
    return [{ type: "StageStarted", data, content: null }];
  };

/** Ends the work in hand: the stage, if it may restart, and otherwise the task. */
export function failure({ stages: { current } }: Task, cause: FailureCause, message: string): TaskDraft[] {
  if (!current) return [{ type: "TaskFailed", data: { cause }, content: { message } }];
  const content = { message: `Attempt ${current.attempt} at the stage "${current.stage}" failed. ${message}` };
  const failed: TaskDraft = { type: "StageFailed", data: { stage: current.stage, cause }, content };
  return current.mayRestart ? [failed] : [failed, { type: "TaskFailed", data: { cause }, content }];
}

export const stopStage = (): Command => (task) =>
  failure(task, "steps", `It gave no answer within its ${task.stages.current?.steps} steps.`);
