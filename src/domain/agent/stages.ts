import type { EventOf, FailureCause, NewTaskEvent, TaskEvent } from "../task/events.ts";
import type { Command, Task } from "../task/task.ts";
import type { ToolSpec } from "../task/tool-rules.ts";
import { type AgentDefinition, type StageDefinition, toolNamed } from "./definition.ts";
import type { EarlierCalls } from "./events.ts";

export interface Stages {
  current: (EventOf<"StageStarted">["data"] & { revision: number; stepsTaken: number }) | null;
  /** The stage that must start before the task does anything else. */
  due: { stage: string; attempt: number } | null;
  /** The latest output of each stage that has completed, oldest first. They are the input of the next. */
  outputs: readonly { stage: string; output: number }[];
}

const NO_STAGES: Stages = { current: null, due: null, outputs: [] };

export function initialStages({ data: { stage } }: EventOf<"TaskStarted">): Stages {
  return stage === null ? NO_STAGES : { ...NO_STAGES, due: { stage, attempt: 1 } };
}

export function evolveStages(stages: Stages, event: TaskEvent): Stages {
  if (stages === NO_STAGES) return stages;
  const { current } = stages;
  switch (event.type) {
    case "StageStarted":
      return { ...stages, due: null, current: { ...event.data, revision: event.revision, stepsTaken: 0 } };
    case "ModelReplied":
      return { ...stages, current: current && { ...current, stepsTaken: current.stepsTaken + 1 } };
    case "StageCompleted": {
      const { next } = event.data;
      return {
        ...stages,
        current: current && { ...current, stepsTaken: 0 },
        due: next === null ? null : { stage: next, attempt: 1 },
        outputs: withOutput(stages.outputs, event.data),
      };
    }
    case "StageFailed":
      return { ...stages, due: current?.mayRestart ? { stage: current.stage, attempt: current.attempt + 1 } : null };
    default:
      return stages;
  }
}

export function withOutput(
  outputs: Stages["outputs"],
  { stage, output }: Stages["outputs"][number],
): Stages["outputs"] {
  return [...outputs.filter((earlier) => earlier.stage !== stage), { stage, output }];
}

export function stageOf(agent: AgentDefinition, task: Task): StageDefinition | undefined {
  return agent.stages.find(({ name }) => name === task.stages.current?.stage);
}

/** The tools that the model may call now. */
export function toolsOf(agent: AgentDefinition, task: Task): ToolSpec[] {
  const stage = stageOf(agent, task);
  const own = stage ? agent.tools.filter(({ name }) => stage.tools.includes(name)) : agent.tools;
  const readers = task.context.readers.filter((reader) => !own.some(({ name }) => name === reader));
  return [...own, ...readers.flatMap((name) => toolNamed(agent, name) ?? [])];
}

export function isOutOfSteps({ current }: Stages): boolean {
  return current !== null && current.stepsTaken >= (current.steps ?? Infinity);
}

export function stageText({ current }: Stages): string | null {
  return current && `${current.stage}${current.attempt > 1 ? `, attempt ${current.attempt}` : ""}`;
}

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

export const stopStage = (): Command => (task) =>
  failStageOrTask(task, "steps", `It gave no answer within its ${task.stages.current?.steps} steps.`);

/** Fails the current stage, if there is one, and also the task unless that stage may restart. */
export function failStageOrTask({ stages: { current } }: Task, cause: FailureCause, message: string): NewTaskEvent[] {
  if (!current) return [{ type: "TaskFailed", data: { cause }, content: { message } }];
  const content = { message: `Attempt ${current.attempt} at the stage "${current.stage}" failed. ${message}` };
  const failed: NewTaskEvent = { type: "StageFailed", data: { stage: current.stage, cause }, content };
  return current.mayRestart ? [failed] : [failed, { type: "TaskFailed", data: { cause }, content }];
}
