import type { AgentDefinition, ModelSettings } from "../../agent/definition.ts";
import { PerdureError } from "../../errors.ts";
import { backoffMs } from "../../time.ts";
import { requireOwner } from "../claim/commands.ts";
import type { ContentOf, TaskDraft } from "../events.ts";
import { pausedBecause } from "../lifecycle/commands.ts";
import { next } from "../policy.ts";
import type { Command, Task } from "../task.ts";
import type { FailureKind, Finish, Reply, ReplyUsage } from "./events.ts";
import type { ModelState } from "./state.ts";

export function chosenModel(agent: AgentDefinition, task: Task): ModelSettings {
  const model = agent.models[task.model.choice];
  if (!model) throw new Error(`Agent ${agent.name} has no model number ${task.model.choice}.`);
  return model;
}

interface Request {
  worker: string;
  content: ContentOf<"ModelRequested">;
  /** See `countRepeats`. */
  repeats: number;
}

export const requestModel =
  (agent: AgentDefinition, { worker, content, repeats }: Request): Command =>
  (task, { now }) => {
    requireOwner(task, worker);
    if (!next(task, now).some((action) => action.kind === "callModel")) {
      throw new PerdureError("CONFLICT", `Task ${task.id} is not ready for a model request.`);
    }
    if (repeats >= task.model.maxRepeats) return [pausedForRepeating(task, repeats)];
    const model = chosenModel(agent, task).name;
    const data = { model, step: task.budget.usage.steps + 1, attempt: task.model.attempts + 1, repeats };
    return [{ type: "ModelRequested", data, content }];
  };

function pausedForRepeating(task: Task, repeats: number): TaskDraft {
  const calls = task.calls.filter((call) => call.step === task.model.step?.number);
  const tools = [...new Set(calls.map((call) => call.tool ?? "an unknown tool"))].join(", ");
  const message = `The model repeated the same call to ${tools} ${repeats} times with the same result. Send it a message, then resume the task.`;
  return pausedBecause("repetition", message);
}

export interface Answer {
  reply: Reply;
  finish: Finish;
  usage: ReplyUsage;
}

/** An answer to any request but the one in flight is dropped: the task has moved on without it. */
export const recordReply =
  (agent: AgentDefinition, request: number, { reply, finish, usage }: Answer): Command =>
  (task) => {
    if (task.model.inFlight !== request) return [];
    const data = {
      request,
      model: chosenModel(agent, task).name,
      step: task.budget.usage.steps + 1,
      finish,
      hasText: reply.text.trim() !== "",
      tools: reply.calls.map(({ name }) => (agent.tools.some((tool) => tool.name === name) ? name : null)),
      usage,
    };
    return [{ type: "ModelReplied", data, content: reply }];
  };

export interface Failure {
  kind: FailureKind;
  message: string;
  status: number | null;
  retryAfterMs: number | null;
}

interface Patience {
  /** How often one model is tried again before the next is. */
  retries: number;
  /** From 0 to 1. It spreads out the tasks that failed together. */
  jitter: number;
}

export const recordModelFailure =
  (agent: AgentDefinition, request: number, failure: Failure, patience: Patience): Command =>
  (task) => {
    if (task.model.inFlight !== request) return [];
    const model = chosenModel(agent, task).name;
    const retry = planRetry(task.model, agent.models.length, failure, patience);
    const message = `Model "${model}": ${failure.message}`;
    const data = { request, model, kind: failure.kind, status: failure.status, retry };
    const failed: TaskDraft = { type: "ModelFailed", data, content: { message } };
    return retry || task.life.paused ? [failed] : [failed, pausedBecause("model", message)];
  };

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 60_000;

function planRetry(model: ModelState, models: number, failure: Failure, { retries, jitter }: Patience) {
  const after = (failures: number) =>
    Math.round(
      Math.max(failure.retryAfterMs ?? 0, backoffMs(failures, FIRST_BACKOFF_MS, MAX_BACKOFF_MS) * (1 - jitter / 4)),
    );
  if (failure.kind !== "refused" && model.failures < retries) {
    return { choice: model.choice, inMs: after(model.failures) };
  }
  if (model.choice + 1 < models) return { choice: model.choice + 1, inMs: 0 };
  return failure.kind === "unreachable" ? { choice: 0, inMs: after(model.attempts - 1) } : null;
}
