import { pauseForNoPrice, recordAbandoned, type UnbilledRequest } from "../../domain/agent/billing.ts";
import type { ModelSettings } from "../../domain/agent/definition.ts";
import {
  chosenModel,
  type ModelFailure,
  recordModelFailure,
  recordReply,
  recordSummary,
  requestModel,
} from "../../domain/agent/model-requests.ts";
import { planRequest } from "../../domain/agent/prompt/fit.ts";
import { requestBody } from "../../domain/agent/prompt/placeholders.ts";
import { detectPromptTruncation } from "../../domain/agent/prompt/truncation.ts";
import { countRepeats } from "../../domain/agent/repetition.ts";
import type { Prompt } from "../../domain/agent/splice.ts";
import { meteredUsage, NO_USAGE, newMeter, type ReplyUsage, usageOfReply } from "../../domain/agent/usage.ts";
import { messageOf } from "../../domain/core/errors.ts";
import type { Instant } from "../../domain/core/time.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { ScheduledAction } from "../../domain/task/policy.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Limits } from "../core/limits.ts";
import type { Deadline } from "../core/retry.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { RunFeature } from "../worker/feature.ts";
import { jobName } from "../worker/jobs.ts";
import type { PendingEffect, UnitOfWork } from "../worker/unit-of-work.ts";
import type { Deltas } from "./deltas.ts";
import { type DeployedModel, ModelError } from "./deployment.ts";
import { historyOf } from "./history.ts";
import type { ModelSlot } from "./model-slots.ts";
import { planToolUpdates } from "./pinned-tools.ts";
import type { AgentTracer } from "./tracer.ts";

declare module "../worker/feature.ts" {
  interface RunFeature {
    /** The time that the next request shows instead of the present. Undefined means that no request is to be made. */
    requestTime?(unit: UnitOfWork): Promise<Instant | undefined>;
    /** Gives the command to apply instead of the request, if the task may not spend now. */
    holdRequest?(task: Task, model: ModelSettings): Promise<Command | undefined>;
    /** Logs what the feature adds to the request. It returns true if finding that cost money. */
    beforeRequest?(unit: UnitOfWork, now: Instant): Promise<boolean>;
    /** Counts a request's cost, and returns the usage to log. */
    charge?(task: Task, request: number, usage: ReplyUsage, deadline: Deadline): Promise<ReplyUsage>;
  }
}

export interface ModelCallDeps {
  log: Log;
  deployment: () => Deployment;
  limits: Limits;
  deltas: Deltas;
  tracer: AgentTracer;
}

/** Logs the next request in the unit of work, and arranges for it to be sent. */
export async function planModelCall(
  unit: UnitOfWork,
  action: ScheduledAction,
  slot: ModelSlot,
  deps: ModelCallDeps,
): Promise<void> {
  const [requestTime] = unit.hooks("requestTime");
  const now = requestTime ? await requestTime(unit) : unit.now;
  if (now === undefined) return;
  const history = historyOf(unit);
  const { agent, prompt: previous } = history;
  const model = pricedModel(chosenModel(agent, unit.task), deps.deployment());
  if (await holdIfUnaffordable(unit, model)) return;

  const limit = deps.deployment().models.get(model.name)?.concurrency;
  if (limit && !slot.isAcquiredFor(model.name)) {
    const perform = slot.wait(model.name, limit, {
      isUrgent: unit.task.priority === "URGENT",
      tenantRef: tenantOf(unit.task),
    });
    return void unit.effects.push({ revision: unit.task.revision, job: jobName(action), perform });
  }
  for (const beforeRequest of unit.hooks("beforeRequest"))
    if ((await beforeRequest(unit, now)) && (await holdIfUnaffordable(unit, model))) return;
  planToolUpdates(unit, deps.deployment());

  const { task, eventAt, worker } = unit;
  const resultShownBytes = deps.limits.toolResultShownBytes;
  const request = planRequest({ task, agent, previous, eventAt, now, resultShownBytes });
  const event = unit.apply(requestModel(agent, worker, request, countRepeats(task, eventAt), model.price));
  if ("tooLarge" in request || !event || event.type === "TaskPaused") return;
  history.prompts.set(event, request.prompt);
  unit.effects.push(modelEffect(unit, event, { settings: model, prompt: request.prompt, slot }, deps));
}

/** A task keeps the price that it began with. If it began with none, it takes the config's. */
function pricedModel(model: ModelSettings, { modelSettings }: Deployment): ModelSettings {
  return { ...model, price: model.price ?? modelSettings.get(model.name)?.[0]?.price ?? null };
}

/** Returns true if the task may not spend now, after logging why instead of the request. */
async function holdIfUnaffordable(unit: UnitOfWork, model: ModelSettings): Promise<boolean> {
  const { task } = unit;
  const needsPrice = task.budget.limits.usd !== null && task.billing.costedModel !== model.name;
  let hold = needsPrice && !model.price ? pauseForNoPrice(model) : undefined;
  for (const holdRequest of unit.hooks("holdRequest")) hold ??= await holdRequest(task, model);
  if (hold) unit.apply(hold);
  return hold !== undefined;
}

function modelEffect(
  unit: UnitOfWork,
  { type, revision }: TaskEvent,
  { settings, prompt, slot }: { settings: ModelSettings; prompt: Prompt; slot: ModelSlot },
  deps: ModelCallDeps,
): PendingEffect {
  const { task } = unit;
  const { agent } = historyOf(unit);
  const charge = chargeOf(unit);
  const isSummary = type === "SummaryRequested";
  const model = deps.deployment().models.get(settings.name);
  const meter = newMeter();
  const deltas = deps.deltas.writer(task.id, revision, deps.log.redaction());
  const onText = (text: string) => isSummary || deltas.write(text);
  const send = ({ timeoutMs, complete }: DeployedModel, abort: AbortSignal) =>
    deps.tracer.modelCall(task, settings, async () => {
      const { reply, finish, usage, readTokens } = await withDeadline(unit.run.clock, timeoutMs, abort, (signal) =>
        complete(requestBody(prompt), { signal, onText, meter }),
      );
      deltas.end();
      const cut = readTokens && detectPromptTruncation(prompt, readTokens, task.context);
      if (cut) throw new ModelError(cut.kind, cut.message, cut);
      if (isSummary && (finish === "refusal" || reply.text.trim() === "")) {
        throw new ModelError("transient", "The reply held no summary.");
      }
      return { reply, finish, usage: usageOfReply(usage, { requestBytes: prompt.bytes, reply }, settings.price) };
    });

  /** Sends the request, and returns what it cost with a function that records its outcome. */
  async function attempt(abort: AbortSignal): Promise<[ReplyUsage, (usage: ReplyUsage) => Command]> {
    const isSent = model !== undefined && !abort.aborted;
    try {
      if (!model) throw new ModelError("refused", "It is no longer in the config.");
      const answer = await send(model, abort);
      const record = isSummary ? recordSummary : recordReply;
      return [answer.usage, (usage) => record(agent, revision, { ...answer, usage })];
    } catch (error) {
      const spent = isSent ? meteredUsage(meter, prompt.bytes, settings.price) : NO_USAGE;
      if (abort.aborted) return [spent, (usage) => recordAbandoned(revision, usage)];
      const rules = { retries: model?.retries ?? 0, jitter: Math.random() };
      return [spent, (usage) => recordModelFailure(agent, revision, { ...failureOf(error), usage }, rules)];
    }
  }

  return {
    revision,
    ifSkipped: recordAbandoned(revision, NO_USAGE),
    async perform(abort, report) {
      const release = slot.take();
      try {
        const [usage, record] = await attempt(abort);
        // The slot is released only once the cost is counted and logged, so that its next holder sees that cost.
        report(record(await charge(task, revision, usage, abort)), release);
      } catch (error) {
        release?.();
        if (!abort.aborted) throw error;
      }
    },
  };
}

function failureOf(error: unknown): ModelFailure {
  return (error instanceof ModelError ? error : new ModelError("transient", messageOf(error))).failure;
}

function chargeOf(unit: UnitOfWork): NonNullable<RunFeature["charge"]> {
  return unit.hooks("charge")[0] ?? (async (_task, _request, usage) => usage);
}

/** Bills the estimate for a request whose worker never reported its cost. */
export async function planAbandonedBilling(unit: UnitOfWork, { request, estimate }: UnbilledRequest): Promise<void> {
  unit.apply(recordAbandoned(request, await chargeOf(unit)(unit.task, request, estimate, 0)));
}
