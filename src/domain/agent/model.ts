import type { Instant } from "../core/time.ts";
import type { EventOf, TaskEvent } from "../task/events.ts";
import type { Finish, NonAnswer, Retry } from "./events.ts";

/** One reply of the model. Its calls are the task's calls with the same number. */
export interface Step {
  number: number;
  revision: number;
  model: string;
  finish: Finish;
  calls: number;
  nonAnswer?: NonAnswer;
}

export interface ModelState {
  /** The revision of the request that awaits its answer. */
  inFlight: number | null;
  /** The latest reply, until a request has sent it back to the model. */
  step: Step | null;
  /** The latest reply that a request has sent back to the model. */
  previousStep: Step | null;
  /** How many replies the model has given in this task. */
  steps: number;
  /** How many replies were answers, with no call, and the step number of the last such reply. */
  answers: number;
  answeredAt: number;
  /** How many replies in a row held neither a call nor an answer. */
  nonAnswers: number;
  /** How many requests have been made for the next step. */
  attempts: number;
  /** Which of the agent's models the next attempt goes to, and how often in a row that one has failed. */
  choice: number;
  failures: number;
  retryAt: Instant | null;
  /** The total backoff between attempts at the next step, and the part of it that followed an HTTP 429. */
  waitedMs: number;
  rateLimitedMs: number;
  /** How many steps in a row made the same calls and got the same results. */
  repeats: number;
  maxRepeats: number;
  /** The revision at which the task last moved to another version of its agent. */
  upgradeRevision: number | null;
}

/** What a run of failed attempts is counted by, at a step or at a recording. */
export type RetryState = Pick<ModelState, "attempts" | "choice" | "failures" | "rateLimitedMs" | "retryAt">;

export const NO_ATTEMPTS: RetryState = { attempts: 0, choice: 0, failures: 0, rateLimitedMs: 0, retryAt: null };

/** The state after an attempt that failed at that time with that status, and that another is to follow. */
export function withRetry<State extends RetryState>(
  state: State,
  { choice, inMs }: Retry,
  status: number | null,
  at: Instant,
): State {
  return {
    ...state,
    choice,
    failures: choice === state.choice ? state.failures + 1 : 0,
    retryAt: at + inMs,
    rateLimitedMs: state.rateLimitedMs + (status === 429 ? inMs : 0),
  };
}

export const NO_RETRIES = { choice: 0, failures: 0, retryAt: null, waitedMs: 0, rateLimitedMs: 0 };

export function initialModel({ data }: EventOf<"TaskStarted">): ModelState {
  const { maxRepeats } = data;
  return {
    ...NO_RETRIES,
    inFlight: null,
    step: null,
    previousStep: null,
    steps: 0,
    answers: 0,
    answeredAt: 0,
    nonAnswers: 0,
    attempts: 0,
    repeats: 0,
    maxRepeats,
    upgradeRevision: null,
  };
}

export function evolveModel(model: ModelState, event: TaskEvent): ModelState {
  switch (event.type) {
    case "ModelRequested":
      return {
        ...model,
        inFlight: event.revision,
        step: null,
        previousStep: model.step ?? model.previousStep,
        attempts: event.data.attempt,
        retryAt: null,
        repeats: event.data.repeats,
      };
    case "ModelReplied": {
      const { step: number, finish, tools, nonAnswer } = event.data;
      const step = { number, revision: event.revision, model: event.data.model, finish, calls: tools.length };
      return {
        ...model,
        ...NO_RETRIES,
        inFlight: null,
        step: nonAnswer ? { ...step, nonAnswer } : step,
        nonAnswers: nonAnswer ? model.nonAnswers + 1 : 0,
        steps: number,
        attempts: 0,
        ...(tools.length === 0 && !nonAnswer && { answers: model.answers + 1, answeredAt: number }),
      };
    }
    case "SummaryRequested":
      return { ...model, inFlight: event.revision, attempts: event.data.attempt, retryAt: null };
    case "SummaryWritten":
      return { ...model, inFlight: null, failures: 0, attempts: 0, waitedMs: 0, rateLimitedMs: 0 };
    case "StageStarted":
      return { ...model, step: null, previousStep: model.step ?? model.previousStep, repeats: 0, nonAnswers: 0 };
    case "ModelFailed": {
      const { retry, status } = event.data;
      if (!retry) return { ...model, ...NO_RETRIES, inFlight: null };
      return { ...withRetry(model, retry, status, event.at), inFlight: null, waitedMs: model.waitedMs + retry.inMs };
    }
    case "TaskPaused":
      // The retry that was due is the request that does not fit, so no timer is left to wait for.
      return event.data.cause === "context" ? { ...model, retryAt: null } : model;
    case "TaskResumed":
      return { ...model, ...(model.inFlight === null && NO_RETRIES), repeats: 0, nonAnswers: 0 };
    case "TaskForked":
      return { ...model, inFlight: null, retryAt: null, choice: 0, failures: 0, attempts: 0, nonAnswers: 0 };
    case "ModelAbandoned":
    case "TaskClaimed":
    case "TaskReleased":
    case "TaskCancelled":
      return { ...model, inFlight: null };
    default:
      return model;
  }
}
