import type { Json } from "../core/json.ts";
import { truncate } from "../core/text.ts";
import type { KnownOutcome } from "../task/call-attempts.ts";
import type { EventOf, NewTaskEvent, TaskEvent } from "../task/events.ts";
import { pausedBecause } from "../task/lifecycle.ts";
import type { Command, Task } from "../task/task.ts";
import { verdictSchema } from "./answers.ts";
import type { AgentDefinition, VerificationRules } from "./definition.ts";
import { hasAnswered } from "./policy.ts";
import { failStageOrTask, stageOf } from "./stages.ts";

export interface Verification {
  /** How many answers may fail verification. It is null if answers are not verified. */
  answers: number | null;
  failures: number;
  /** Set once the latest answer has passed its schema and its checks in code. */
  checked: (EventOf<"AnswerChecked">["data"] & { revision: number }) | null;
  passed: boolean;
  /** How many answers have gone to a reviewer and come back. */
  reviews: number;
  /** The revision of the event that holds the task's result. */
  resultRevision: number | null;
}

export function initialVerification({ data }: EventOf<"TaskStarted">): Verification {
  return { answers: data.answers, failures: 0, reviews: 0, checked: null, passed: false, resultRevision: null };
}

export function evolveVerification(verification: Verification, event: TaskEvent): Verification {
  const { checked, failures } = verification;
  const reviews = verification.reviews + Number(Boolean(checked?.reviewer));
  switch (event.type) {
    case "StageStarted":
      return { ...verification, answers: event.data.answers, failures: 0, checked: null, passed: false };
    case "TaskForked":
      return { ...verification, reviews: 0 };
    case "ModelRequested":
      return checked || verification.passed ? { ...verification, checked: null, passed: false } : verification;
    case "AnswerChecked":
      return { ...verification, checked: { ...event.data, revision: event.revision } };
    case "VerificationFailed":
      return { ...verification, reviews, checked: null, failures: failures + 1 };
    case "VerificationPassed": {
      const isResult = checked?.next === null && checked.output === checked.revision;
      return {
        ...verification,
        reviews,
        passed: true,
        failures: 0,
        resultRevision: isResult ? checked.output : verification.resultRevision,
      };
    }
    default:
      return verification;
  }
}

/** A reply that was refused or cut off is no answer, and is not verified. */
export function needsVerifying({ verification, model }: Task): boolean {
  return verification.answers !== null && !verification.passed && model.step?.finish === "stop";
}

export function verificationRulesOf(agent: AgentDefinition, task: Task): VerificationRules | null {
  return stageOf(agent, task)?.verification ?? agent.verification;
}

/** Reads the output that an event holds, with the name of the content field that it is in. */
export function outputIn(event: TaskEvent | undefined): { field: string; value: Json } | undefined {
  if ((event?.type === "AnswerChecked" || event?.type === "WorkflowReturned") && event.content)
    return { field: "result", value: event.content.result };
  return event?.type === "ModelReplied" && event.content ? { field: "text", value: event.content.text } : undefined;
}

export type CheckResult =
  /** The deployed code does not fit the task's agent version, which is no fault of the answer. */
  | { mismatch: string }
  | { by: string; problem: string }
  | { result: Json | undefined; reviewer: string | null; next: string | null };

/** Records the result of checking `reply`. The result is dropped if that reply is no longer the task's answer. */
export const recordCheck =
  (reply: number, checkResult: CheckResult): Command =>
  (task, moment) => {
    if (task.lifecycle.ending || !hasAnswered(task) || task.model.step?.revision !== reply || task.verification.checked)
      return [];
    if ("mismatch" in checkResult) return pauseForMismatch(checkResult.mismatch)(task, moment);
    if ("problem" in checkResult) return rejectAnswer(task, checkResult.by, checkResult.problem);
    const { result, reviewer, next } = checkResult;
    const data = { output: result === undefined ? reply : task.revision + 1, reviewer, next };
    const checked: NewTaskEvent = { type: "AnswerChecked", data, content: result === undefined ? null : { result } };
    return reviewer === null ? [checked, ...acceptAnswer(task, data)] : [checked];
  };

export function reviewEvents(task: Task, outcome: KnownOutcome): NewTaskEvent[] {
  const { checked } = task.verification;
  if (task.lifecycle.ending || !hasAnswered(task) || !checked) return [];
  const verdict = outcome.kind === "succeeded" ? verdictSchema.safeParse(outcome.result).data : undefined;
  if (verdict?.approved) return acceptAnswer(task, checked);
  const problem = outcome.kind === "failed" ? outcome.message : verdict?.feedback;
  return rejectAnswer(task, "reviewer", problem || "It gave no reason.");
}

function acceptAnswer(
  { stages: { current } }: Task,
  { output, next }: EventOf<"AnswerChecked">["data"],
): NewTaskEvent[] {
  const passed: NewTaskEvent = { type: "VerificationPassed", data: {}, content: null };
  return current
    ? [passed, { type: "StageCompleted", data: { stage: current.stage, output, next }, content: null }]
    : [passed];
}

function rejectAnswer(task: Task, by: string, problem: string): NewTaskEvent[] {
  const message = `The answer failed verification (${by}): ${problem}`;
  const failed: NewTaskEvent = { type: "VerificationFailed", data: { by }, content: { message } };
  const { failures, answers } = task.verification;
  // An answer that was written for another version's rules never ends the task.
  return failures + 1 < (answers ?? 0) || task.context.outdated
    ? [failed]
    : [failed, ...failStageOrTask(task, "verification", truncate(message, 2000))];
}

/** Pauses a task whose config no longer fits it. The answer is checked again when the task is resumed. */
export const pauseForMismatch =
  (change: string): Command =>
  ({ lifecycle }) => {
    const message = `The config has changed since the task began. ${change} Make the config fit the task, then resume it. Or upgrade the task.`;
    return lifecycle.paused ? [] : [pausedBecause("config", message)];
  };
