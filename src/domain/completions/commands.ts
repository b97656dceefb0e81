import { recordAbandoned, unbilledRequest } from "../agent/billing.ts";
import type { ModelSettings } from "../agent/definition.ts";
import type { Retry } from "../agent/events.ts";
import type { ModelFailure, ModelResponse } from "../agent/model-requests.ts";
import { isFree, promptCost, type ReplyUsage } from "../agent/usage.ts";
import type { EventOf, NewTaskEvent } from "../task/events.ts";
import { AT_ONCE } from "../task/policy.ts";
import type { Command, Task } from "../task/task.ts";
import type { PlannedRelay } from "./splice.ts";

/** The intent to relay a request. Several can be under way in one task. */
export const requestRelay =
  ({ splice, prompt }: PlannedRelay, model: ModelSettings, more: { attempt: number; abandonAt?: number }): Command =>
  (task) => {
    const { bytes, digest } = prompt;
    const promptUsd = promptCost(bytes, model.price);
    const data = { model: model.name, step: task.model.steps + 1, repeats: 0, bytes, promptUsd, ...more };
    return [{ type: "ModelRequested", data, content: { splice, digest } }];
  };

/** Whether the task can still use a response. If not, only its cost is logged. */
export function isAwaited(task: Task, request: number): boolean {
  const unbilled = unbilledRequest(task, request);
  return unbilled !== undefined && unbilled.dueAt !== AT_ONCE && !task.lifecycle.ending;
}

type Shown = Pick<EventOf<"ModelReplied">["data"], "model" | "hasText" | "tools" | "continuedBy" | "reported">;

export function relayedReply(
  task: Task,
  request: number,
  { reply, finish, usage }: ModelResponse,
  shown: Shown,
): NewTaskEvent {
  return {
    type: "ModelReplied",
    data: { request, step: task.model.steps + 1, finish, usage, ...shown },
    content: reply,
  };
}

export const recordRelayedReply =
  (request: number, response: ModelResponse, shown: Shown): Command =>
  (task, moment) =>
    isAwaited(task, request)
      ? [relayedReply(task, request, response, shown)]
      : recordAbandoned(request, response.usage)(task, moment);

export const failureMessage = (model: string, { message }: ModelFailure): string => `Model "${model}": ${message}`;

export const recordRelayedFailure =
  (request: number, model: string, failure: ModelFailure, usage: ReplyUsage, retry: Retry | null): Command =>
  (task, moment) => {
    if (!isAwaited(task, request)) return recordAbandoned(request, usage)(task, moment);
    const { kind, status, sent } = failure;
    const data = { request, model, kind, status, retry, ...(!isFree(usage) && { usage }) };
    return [{ type: "ModelFailed", data, content: { message: failureMessage(model, failure), ...(sent && { sent }) } }];
  };
