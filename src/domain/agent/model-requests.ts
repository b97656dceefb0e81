import { PerdureError } from "../core/errors.ts";
import { backoffMs } from "../core/time.ts";
import type { Call } from "../task/calls.ts";
import { requireOwner } from "../task/claim.ts";
import type { NewTaskEvent } from "../task/events.ts";
import { pausedBecause } from "../task/lifecycle.ts";
import { dueActions } from "../task/policy.ts";
import type { Command, Task } from "../task/task.ts";
import { recordAbandoned } from "./billing.ts";
import { isRemedyUntried } from "./context.ts";
import type { AgentDefinition, ModelSettings, Price } from "./definition.ts";
import type { FailureKind, Finish, Remedy, Reply } from "./events.ts";
import type { RetryState } from "./model.ts";
import { isBlank, nonAnswerIn } from "./non-answers.ts";
import { isUnreadable, shownFiles } from "./request/file-views.ts";
import type { Prompt, Splice } from "./request/splice.ts";
import { mayRefuseFormat, responseFormatOf } from "./response-format.ts";
import { toolsOf } from "./stages.ts";
import { isFree, NO_USAGE, promptCost, type ReplyUsage } from "./usage.ts";

export function chosenModel(agent: AgentDefinition, task: Task): ModelSettings {
  const model = agent.models[task.model.choice];
  if (!model) throw new Error(`Agent ${agent.name} has no model number ${task.model.choice}.`);
  return model;
}

/** Whether the task has moved to another version of its agent since that request was made. */
const predatesUpgrade = ({ model }: Task, request: number): boolean => request < (model.upgradeRevision ?? 0);

/** The name of the model that a request in flight went to. An upgrade starts the choice among the models anew. */
function askedModel(agent: AgentDefinition, task: Task, request: number): string {
  const asked = predatesUpgrade(task, request) && task.billing.unbilled.find((each) => each.request === request);
  return asked ? asked.model : chosenModel(agent, task).name;
}

export interface FittedRequest {
  splice: Splice;
  prompt: Prompt;
  /** Set when the previous request's messages up to this index must be summarised before the next step. */
  summarizesUpTo?: number;
  /** The tools that the request offers only so that the model can read what was left out. */
  readers?: string[];
}

export type PlannedRequest = FittedRequest | { tooLarge: string };

/** Logs the intent to call the model, or pauses the task if it is looping (see `countRepeats`) or no request fits. */
export const requestModel =
  (
    agent: AgentDefinition,
    worker: string,
    request: PlannedRequest,
    repeats: number,
    price: Price | null = null,
  ): Command =>
  (task, { now }) => {
    requireOwner(task, worker);
    if (!dueActions(task, now).some((action) => action.kind === "callModel")) {
      throw new PerdureError("CONFLICT", `Task ${task.id} is not ready for a model request.`);
    }
    if (repeats >= task.model.maxRepeats) return [pausedForRepeating(task, repeats)];
    if ("tooLarge" in request) return [pausedBecause("context", request.tooLarge)];
    const { splice, prompt, summarizesUpTo: upTo, readers } = request;
    const data = {
      model: chosenModel(agent, task).name,
      attempt: task.model.attempts + 1,
      bytes: prompt.bytes,
      promptUsd: promptCost(prompt.bytes, price),
    };
    const content = { splice, digest: prompt.digest };
    if (upTo !== undefined) return [{ type: "SummaryRequested", data: { ...data, upTo }, content }];
    const files = shownFiles(prompt.entries, prompt.files).filter(({ obstacle }) => obstacle === null);
    const unreadableFiles = files.filter(({ part }) => isUnreadable(part.file)).length;
    const ofStep = {
      step: task.model.steps + 1,
      repeats,
      ...(readers && { readers }),
      ...(files.length > 0 && { files: files.length }),
      ...(unreadableFiles > 0 && { unreadableFiles }),
    };
    return [{ type: "ModelRequested", data: { ...data, ...ofStep }, content }];
  };

function pausedForRepeating(task: Task, repeats: number): NewTaskEvent {
  const calls = task.calls.filter((call) => call.step === task.model.step?.number);
  const tools = [...new Set(calls.map((call) => call.tool ?? "an unknown tool"))].join(", ");
  const message = `The model repeated the same call to ${tools} ${repeats} times with the same result. Send it a message, then resume the task.`;
  return pausedBecause("repetition", message);
}

export interface ModelResponse {
  reply: Reply;
  finish: Finish;
  usage: ReplyUsage;
}

/** Records a reply. If its request is no longer in flight, the task has moved on and only the cost is logged. */
export const recordReply =
  (agent: AgentDefinition, request: number, { reply, finish, usage }: ModelResponse): Command =>
  (task, moment) => {
    if (task.model.inFlight !== request) return recordAbandoned(request, usage)(task, moment);
    const nonAnswer = nonAnswerIn(agent, task, reply, finish);
    const data = {
      request,
      model: askedModel(agent, task, request),
      step: task.model.steps + 1,
      finish,
      hasText: !isBlank(reply.text) && !nonAnswer,
      ...(nonAnswer && { nonAnswer }),
      tools: reply.calls.map(({ name }) => (toolsOf(agent, task).some((tool) => tool.name === name) ? name : null)),
      usage,
    };
    return [{ type: "ModelReplied", data, content: reply }];
  };

/** Refuses the calls of a filtered or truncated reply, since truncated arguments can look complete. */
export function reasonToRefuseCall({ model: { step } }: Task, call: Call): string | undefined {
  if (step?.number !== call.step) return undefined;
  if (step.finish === "refusal") return "The call was not run, because the provider refused or filtered the reply.";
  const wasBeingWritten = step.finish === "length" && call.index === step.calls - 1;
  return wasBeingWritten ? "The call was not run, because the reply was cut off at the output limit." : undefined;
}

export const recordSummary =
  (agent: AgentDefinition, request: number, { reply, finish, usage }: ModelResponse): Command =>
  (task, moment) => {
    if (task.model.inFlight !== request) return recordAbandoned(request, usage)(task, moment);
    const data = { request, model: askedModel(agent, task, request), usage };
    const text =
      finish === "length" ? `${reply.text}\n[The summary was cut off here, so it lacks the rest.]` : reply.text;
    return [{ type: "SummaryWritten", data, content: { text, ...(reply.sent && { sent: reply.sent }) } }];
  };

export interface ModelFailure {
  kind: FailureKind;
  message: string;
  status: number | null;
  retryAfterMs: number | null;
  remedy?: Remedy;
  readTokens?: number;
  usage?: ReplyUsage;
  /** The digest of the body that was sent. */
  sent?: string | undefined;
}

export interface RetryRules {
  /** How many times one model is retried before its fallback is tried. */
  retries: number;
  /** A random number from 0 to 1, which spreads out the retries of tasks that failed together. */
  jitter: number;
  /** How many models at the head of the chain the task can use. Default: all. */
  usable?: number;
}

export const recordModelFailure =
  (agent: AgentDefinition, request: number, failure: ModelFailure, rules: RetryRules): Command =>
  (task, moment) => {
    const { usage = NO_USAGE } = failure;
    if (task.model.inFlight !== request) return recordAbandoned(request, usage)(task, moment);
    const model = askedModel(agent, task, request);
    // What went wrong for the earlier version says nothing of the new one, which is tried at once.
    const isOutdated = predatesUpgrade(task, request);
    const remedy = isOutdated ? undefined : remedyFor(agent, task, failure, rules);
    const retry =
      remedy || isOutdated
        ? { choice: task.model.choice, inMs: 0 }
        : planRetry(task.model, agent.models.length, failure, rules);
    const message = `Model "${model}"${task.context.sent.upTo === null ? "" : ", asked for a summary"}: ${failure.message}`;
    const { kind, status, readTokens, sent } = failure;
    const data = { request, model, kind, status, retry, ...(remedy && { remedy }), ...(readTokens && { readTokens }) };
    const failed: NewTaskEvent = {
      type: "ModelFailed",
      data: isFree(usage) ? data : { ...data, usage },
      content: { message, ...(sent && { sent }) },
    };
    return retry || task.lifecycle.paused ? [failed] : [failed, pausedBecause("model", message)];
  };

function remedyFor(
  agent: AgentDefinition,
  task: Task,
  failure: ModelFailure,
  { retries }: RetryRules,
): Remedy | undefined {
  const model = chosenModel(agent, task);
  const isTargeted = failure.remedy !== undefined && failure.remedy !== "shorten";
  if (task.context.sent.files > 0 && !isTargeted && mayRefuseFiles(failure)) return "dropFiles";
  if (failure.remedy && isRemedyUntried(task.context, model.name, failure.remedy)) return failure.remedy;
  const hadFormat = task.context.sent.upTo === null && responseFormatOf(agent, task, model) !== undefined;
  return hadFormat && mayRefuseFormat(failure, task.model.failures >= retries) ? "dropFormat" : undefined;
}

/** A text-only model, a broken file and a body that is too large are refused in many words, and with any of these. */
function mayRefuseFiles({ kind, status, message, remedy }: ModelFailure): boolean {
  if (status === 413 || status === 415) return true;
  const namesFiles = /image|vision|multi-?modal|\bpdf|media type|file part/i.test(message);
  return kind !== "overflow" && kind !== "unreachable" && (remedy === "shorten" || namesFiles);
}

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 60_000;

/** An outage ends by itself, but a 429 that lasts this long more likely means an exhausted account. */
const RATE_LIMITED_MAX_MS = 3_600_000;

export function planRetry(
  model: RetryState,
  models: number,
  failure: ModelFailure,
  { retries, jitter, usable = models }: RetryRules,
) {
  const after = (failures: number) =>
    Math.round(
      Math.max(failure.retryAfterMs ?? 0, backoffMs(failures, FIRST_BACKOFF_MS, MAX_BACKOFF_MS) * (1 - jitter / 4)),
    );
  // Each overflow lowers the size ceiling, so these retries end at the latest when nothing is left to drop.
  if (failure.kind === "overflow") return { choice: model.choice, inMs: 0 };
  const kind = failure.status === 429 && model.rateLimitedMs >= RATE_LIMITED_MAX_MS ? "refused" : failure.kind;
  if (kind !== "refused" && model.failures < retries) {
    return { choice: model.choice, inMs: after(model.failures) };
  }
  if (model.choice + 1 < usable) return { choice: model.choice + 1, inMs: 0 };
  return kind === "unreachable" ? { choice: 0, inMs: after(model.attempts - 1) } : null;
}
