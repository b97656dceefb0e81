import { spentMeasures } from "../task/budget.ts";
import { isOpen } from "../task/calls.ts";
import { completeTask } from "../task/lifecycle.ts";
import { AT_ONCE, type ScheduledAction } from "../task/policy.ts";
import { isWaitingFor, type WaitRules } from "../task/status.ts";
import type { Command, Task } from "../task/task.ts";
import type { UnbilledRequest } from "./billing.ts";
import { hasTooManyNonAnswers } from "./non-answers.ts";
import { capText } from "./spend-cap.ts";
import { failStageOrTask, isOutOfSteps } from "./stages.ts";
import { needsVerifying } from "./verification.ts";

declare module "../task/policy.ts" {
  interface Actions {
    callModel: object;
    bookAbandoned: { unbilled: UnbilledRequest };
    startStage: object;
    stopStage: object;
    check: object;
    review: object;
    giveUp: object;
    finish: object;
    closeIdle: object;
  }
}

/** The model's loop: what an agent's task does when no call is open. */
export function nextAgentStep(task: Task): ScheduledAction[] {
  const { model, billing, stages, verification } = task;
  if (!task.hasLoop || model.inFlight !== null || billing.unbilled.length > 0) return [];
  if (stages.due) return [{ kind: "startStage", at: AT_ONCE }];
  if (hasTooManyNonAnswers(task)) return [{ kind: "giveUp", at: AT_ONCE }];
  if (hasFinalAnswer(task)) return [afterAnswer(task)];
  if (hasAnswered(task) && !verification.checked) return [{ kind: "check", at: AT_ONCE }];
  if (!hasAnswered(task) && isOutOfSteps(stages)) return [{ kind: "stopStage", at: AT_ONCE }];
  if (spentMeasures(task.budget).length > 0) return [];
  if (hasAnswered(task)) return [{ kind: "review", at: AT_ONCE }];
  const at = billing.cap?.until ?? model.retryAt ?? AT_ONCE;
  return [{ kind: "callModel", at, isRetry: at !== AT_ONCE }];
}

/** The model's last reply was an answer, and nothing has been said since. */
export function hasAnswered(task: Task): boolean {
  return task.model.step?.calls === 0 && !task.model.step.nonAnswer && task.conversation.unseen.length === 0;
}

/** The model has answered, and nothing is left to verify. */
export function hasFinalAnswer(task: Task): boolean {
  return hasAnswered(task) && !needsVerifying(task) && task.stages.due === null;
}

function afterAnswer({ conversation }: Task): ScheduledAction {
  if (!conversation.open) return { kind: "finish", at: AT_ONCE, endsTask: true };
  return { kind: "closeIdle", at: conversation.lastActiveAt + conversation.idleMs };
}

export const AGENT_WAITS: WaitRules = {
  INPUT: (task) => task.hasLoop && task.conversation.open && hasFinalAnswer(task) && "a message",
  TIMER: ({ hasLoop, model }) => hasLoop && model.retryAt !== null && "a retry",
  BUDGET(task) {
    const { cap } = task.billing;
    const spent = cap ? capText(cap) : spentMeasures(task.budget).join(", ");
    return spent !== "" && task.hasLoop && needsModel(task) && `budget: ${spent}`;
  },
};

function needsModel(task: Task): boolean {
  const needsReviewer = task.verification.checked !== null && needsVerifying(task);
  const isBusy = task.model.inFlight !== null || task.calls.some(isOpen) || isWaitingFor(task, "CHILDREN");
  return !isBusy && (!hasAnswered(task) || needsReviewer);
}

const FINISH_ERRORS = {
  refusal: "The model refused to answer.",
  length: "The model's reply was cut off at its output limit. Raise that limit in the model's params.",
};

/** Ends a task whose model has given its last reply. */
export const finishTask = (): Command => (task, moment) => {
  const cause = task.model.step?.finish ?? "stop";
  if (cause === "stop") return completeTask()(task, moment);
  return failStageOrTask(task, cause, FINISH_ERRORS[cause]);
};
