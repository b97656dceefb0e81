import type { ModelSettings } from "../../domain/agent/definition.ts";
import {
  type Failure,
  recordModelFailure,
  recordReply,
  recordSummary,
  requestModel,
} from "../../domain/agent/model-requests.ts";
import { cutPrompt } from "../../domain/agent/prompt/cut-prompts.ts";
import { planRequest } from "../../domain/agent/prompt/fit.ts";
import { requestBody } from "../../domain/agent/prompt/placeholders.ts";
import { countRepeats } from "../../domain/agent/repetition.ts";
import type { Prompt } from "../../domain/agent/splice.ts";
import { meteredUsage, NO_USAGE, newMeter, type ReplyUsage, settleUsage } from "../../domain/agent/usage.ts";
import { messageOf } from "../../domain/core/errors.ts";
import type { TaskEvent } from "../../domain/task/all-events.ts";
import { recordAbandoned } from "../../domain/task/budget.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import type { Command } from "../../domain/task/task.ts";
import { withDeadline } from "../core/deadline.ts";
import { rehearseRequest } from "../forks/dry-run.ts";
import { planRecall } from "../memory/handlers.ts";
import { type DeployedModel, ModelError } from "../task/deployment.ts";
import type { WorkerDeps } from "../worker/queue.ts";
import type { Launch, UnitOfWork } from "../worker/unit-of-work.ts";
import { awaitsSlot, chargeRequest, pricedModel, spendingHold } from "./model-slots.ts";
import { planToolUpdates } from "./tool-schemas.ts";

/** Logs the next request in the turn, and arranges for it to be sent. */
export async function planModelCall(unit: UnitOfWork, deps: WorkerDeps): Promise<void> {
  const now = isDryRun(unit.task) ? await rehearseRequest(unit, deps) : unit.now;
  if (now === undefined) return;
  const model = pricedModel(unit, deps);
  const hold = await spendingHold(unit.task, model, deps);
  if (hold) return void unit.apply(hold);
  if (awaitsSlot(unit, model.name, deps)) return;
  const { revision } = unit.task;
  await planRecall(unit, deps, now);
  // A search by meaning is paid for too.
  const late =
    unit.task.revision > revision && deps.deployment().memory.embedder && (await spendingHold(unit.task, model, deps));
  if (late) return void unit.apply(late);
  planToolUpdates(unit, deps.deployment());
  const { task, history, eventAt, worker } = unit;
  const { agent, prompt: previous } = history;
  const request = planRequest({
    task,
    agent,
    previous,
    eventAt,
    now,
    resultShownBytes: deps.limits.toolResultShownBytes,
  });
  const event = unit.apply(requestModel(agent, worker, request, countRepeats(task, eventAt), model.price));
  if ("tooLarge" in request || !event || event.type === "TaskPaused") return;
  if (event.type === "ModelRequested") unit.prompt = request.prompt;
  unit.launches.push(modelLaunch(unit, model, request.prompt, event, deps));
}

function modelLaunch(
  { task, history: { agent }, holder }: UnitOfWork,
  settings: ModelSettings,
  prompt: Prompt,
  { type, revision }: TaskEvent,
  deps: WorkerDeps,
): Launch {
  const isSummary = type === "SummaryRequested";
  const model = deps.deployment().models.get(settings.name);
  const meter = newMeter();
  const deltas = deps.deltas.writer(task.id, revision, deps.deployment().audit.redaction);
  const onText = (text: string) => isSummary || deltas.write(text);
  const send = ({ timeoutMs, complete }: DeployedModel, abort: AbortSignal) =>
    deps.tracer.modelCall(task, settings, async () => {
      const { reply, finish, usage, readTokens } = await withDeadline(timeoutMs, abort, (signal) =>
        complete(requestBody(prompt), { signal, onText, meter }),
      );
      deltas.end();
      const cut = readTokens && cutPrompt(prompt, readTokens, task.context);
      if (cut) throw new ModelError(cut.kind, cut.message, cut);
      if (isSummary && (finish === "refusal" || reply.text.trim() === "")) {
        throw new ModelError("transient", "The reply held no summary.");
      }
      return { reply, finish, usage: settleUsage(usage, { requestBytes: prompt.bytes, reply }, settings.price) };
    });

  /** Gives what the request cost, and how its outcome is recorded. */
  async function attempt(abort: AbortSignal): Promise<[ReplyUsage, (usage: ReplyUsage) => Command]> {
    const isSent = model !== undefined && !abort.aborted;
    try {
      if (!model) throw new ModelError("refused", "It is no longer in the config.");
      const answer = await send(model, abort);
      return [
        answer.usage,
        (usage) => (isSummary ? recordSummary : recordReply)(agent, revision, { ...answer, usage }),
      ];
    } catch (error) {
      const spent = isSent ? meteredUsage(meter, prompt.bytes, settings.price) : NO_USAGE;
      if (abort.aborted) return [spent, (usage) => recordAbandoned(revision, usage)];
      const deadline = { retries: model?.retries ?? 0, jitter: Math.random() };
      return [spent, (usage) => recordModelFailure(agent, revision, { ...failureOf(error), usage }, deadline)];
    }
  }

  return {
    kind: "model",
    revision,
    ifSkipped: recordAbandoned(revision, NO_USAGE),
    async perform(abort, report) {
      const { slot } = holder;
      holder.slot = undefined;
      try {
        const [usage, record] = await attempt(abort);
        // Whoever gets the slot next must find this call in the counters and in the log.
        report(record(await chargeRequest(task, revision, usage, deps, abort)), slot?.release);
      } catch (error) {
        slot?.release();
        if (!abort.aborted) throw error;
      }
    },
  };
}

function failureOf(error: unknown): Failure {
  return (error instanceof ModelError ? error : new ModelError("transient", messageOf(error))).failure;
}
