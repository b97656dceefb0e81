import { pauseForNoPrice, recordAbandoned, type UnbilledRequest } from "../../domain/agent/billing.ts";
import type { ModelSettings } from "../../domain/agent/definition.ts";
import type { Reply } from "../../domain/agent/events.ts";
import {
  chosenModel,
  recordModelFailure,
  recordReply,
  recordSummary,
  requestModel,
} from "../../domain/agent/model-requests.ts";
import { planRequest } from "../../domain/agent/prompt/fit.ts";
import { detectPromptTruncation } from "../../domain/agent/prompt/truncation.ts";
import { countRepeats } from "../../domain/agent/repetition.ts";
import { shownFiles } from "../../domain/agent/request/file-views.ts";
import type { ModelRequest } from "../../domain/agent/request/message.ts";
import type { Prompt } from "../../domain/agent/request/splice.ts";
import { requestOf } from "../../domain/agent/request/view.ts";
import { meteredUsage, NO_USAGE, newMeter, type ReplyUsage, usageOfReply } from "../../domain/agent/usage.ts";
import { sha256 } from "../../domain/core/digest.ts";
import { sameJson } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { ScheduledAction } from "../../domain/task/policy.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import type { Attachments } from "../attachments/attachments.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Limits } from "../core/limits.ts";
import type { Deadline } from "../core/retry.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { RunFeature } from "../worker/feature.ts";
import { jobName } from "../worker/jobs.ts";
import type { PendingEffect, UnitOfWork } from "../worker/unit-of-work.ts";
import type { Deltas } from "./deltas.ts";
import { currentModel, type DeployedModel, failureOf, type ModelCredentials, ModelError } from "./deployment.ts";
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
    /** Arranges for work that the request has to wait for, and returns true if there is any. */
    insteadOfRequest?(
      unit: UnitOfWork,
      admit: (model: ModelSettings) => Promise<boolean>,
      slot: ModelSlot,
    ): Promise<boolean>;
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
  attachments: Attachments;
  tracer: AgentTracer;
  credentials: ModelCredentials;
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
  /** Says whether that model may be asked now. If not, it arranges for what has to come first. */
  const admit = async (asked: ModelSettings) => {
    if (await holdIfUnaffordable(unit, asked)) return false;
    const limit = deps.deployment().models.get(asked.name)?.concurrency;
    if (!limit || slot.isAcquiredFor(asked.name)) return true;
    const asker = { isUrgent: unit.task.priority === "URGENT", tenantRef: tenantOf(unit.task) };
    unit.effects.push({
      revision: unit.task.revision,
      job: jobName(action),
      perform: slot.wait(asked.name, limit, asker),
    });
    return false;
  };
  for (const insteadOfRequest of unit.hooks("insteadOfRequest")) if (await insteadOfRequest(unit, admit, slot)) return;
  const model = currentModel(chosenModel(agent, unit.task), deps.deployment());
  if (!(await admit(model))) return;
  for (const beforeRequest of unit.hooks("beforeRequest"))
    if ((await beforeRequest(unit, now)) && (await holdIfUnaffordable(unit, model))) return;
  planToolUpdates(unit, deps.deployment());

  const { task, eventAt, worker } = unit;
  const resultShownBytes = deps.limits.toolResultShownBytes;
  const adapter = deps.deployment().models.get(model.name)?.adapter;
  const request = planRequest({ task, agent, previous, eventAt, now, resultShownBytes, model, adapter });
  const event = unit.apply(requestModel(agent, worker, request, countRepeats(task, eventAt), model.price));
  if ("tooLarge" in request || !event || event.type === "TaskPaused") return;
  history.prompts.set(event, request.prompt);
  unit.effects.push(modelEffect(unit, event, { settings: model, prompt: request.prompt, slot }, deps));
}

/** Returns true if the task may not spend now, after logging why instead of the request. */
export async function holdIfUnaffordable(unit: UnitOfWork, model: ModelSettings): Promise<boolean> {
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
  let sent: string | undefined;
  const onSend = (body: string) => {
    sent = sha256(body);
  };

  const send = ({ timeoutMs, complete }: DeployedModel, request: ModelRequest, abort: AbortSignal) =>
    deps.tracer.modelCall(task, settings, async () => {
      const { reply, finish, usage, readTokens } = await withDeadline(unit.run.clock, timeoutMs, abort, (signal) =>
        complete(request, {
          signal,
          onText,
          onSend,
          meter,
          credential: deps.credentials.forModel(task, settings.name, signal),
        }),
      );
      deltas.end();
      const cut = readTokens && detectPromptTruncation(prompt, readTokens, task.context);
      if (cut) throw new ModelError(cut.kind, cut.message, cut);
      if (isSummary && (finish === "refusal" || reply.text.trim() === "")) {
        throw new ModelError("transient", "The reply held no summary.");
      }
      const billed = usageOfReply(usage, { requestBytes: prompt.bytes, reply }, settings.price);
      return { reply: { ...withValidSignatures(reply, deps.log), ...(sent && { sent }) }, finish, usage: billed };
    });

  /** Sends the request, and returns what it cost with a function that records its outcome. */
  async function attempt(abort: AbortSignal): Promise<[ReplyUsage, (usage: ReplyUsage) => Command]> {
    let isSent = false;
    try {
      if (!model) throw new ModelError("refused", "It is no longer in the config.");
      const files = shownFiles(prompt.entries, prompt.files);
      const read = () => deps.attachments.contentsFor(task, files, "model");
      const contents = files.length > 0 ? await retryWhileUnavailable(unit.run.clock, abort, read) : undefined;
      isSent = !abort.aborted;
      const answer = await send(model, requestOf(prompt, contents), abort);
      const record = isSummary ? recordSummary : recordReply;
      return [answer.usage, (usage) => record(agent, revision, { ...answer, usage })];
    } catch (error) {
      const spent = isSent ? meteredUsage(meter, prompt.bytes, settings.price) : NO_USAGE;
      if (abort.aborted) return [spent, (usage) => recordAbandoned(revision, usage)];
      const usable = await deps.credentials.usableOf(task, agent.models);
      const rules = { retries: model?.retries ?? 0, jitter: Math.random(), usable };
      return [spent, (usage) => recordModelFailure(agent, revision, { ...failureOf(error), usage, sent }, rules)];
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
      } finally {
        deltas.close();
      }
    },
  };
}

/** Reasoning that is about to be redacted would no longer match its signature, so it is logged and not sent back. */
export function withValidSignatures(reply: Reply, log: Log): Reply {
  const { reasoning, layout, ...rest } = reply;
  if (!reasoning) return reply;
  const { content } = log.redacted({ type: "ModelReplied", content: { reasoning } });
  return sameJson(content.reasoning, reasoning) ? reply : { ...rest, reasoning };
}

export function chargeOf(unit: UnitOfWork): NonNullable<RunFeature["charge"]> {
  return unit.hooks("charge")[0] ?? (async (_task, _request, usage) => usage);
}

/** Bills the estimate for a request whose worker never reported its cost. */
export async function planAbandonedBilling(unit: UnitOfWork, { request, estimate }: UnbilledRequest): Promise<void> {
  unit.apply(recordAbandoned(request, await chargeOf(unit)(unit.task, request, estimate, 0)));
}
