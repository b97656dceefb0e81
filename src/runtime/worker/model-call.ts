import type { ModelSettings } from "../../domain/agent/definition.ts";
import { messageOf } from "../../domain/errors.ts";
import { cutPrompt } from "../../domain/prompt/cut-prompts.ts";
import { planRequest } from "../../domain/prompt/fit.ts";
import { requestBody } from "../../domain/prompt/placeholders.ts";
import type { Prompt } from "../../domain/prompt/splice.ts";
import { recordAbandoned } from "../../domain/task/budget/commands.ts";
import { countRepeats } from "../../domain/task/calls/repetition.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import { isRehearsal } from "../../domain/task/fork/state.ts";
import {
  type Failure,
  recordModelFailure,
  recordReply,
  recordSummary,
  requestModel,
} from "../../domain/task/model/commands.ts";
import type { ReplyUsage } from "../../domain/task/model/events.ts";
import { meteredUsage, NO_USAGE, newMeter, settleUsage } from "../../domain/task/model/usage.ts";
import type { Command } from "../../domain/task/task.ts";
import { withDeadline } from "../async/deadline.ts";
import { type DeployedModel, ModelError } from "../deployment.ts";
import { planRecall } from "./memory.ts";
import type { WorkerParts } from "./parts.ts";
import { rehearseRequest } from "./rehearsal.ts";
import { awaitsSlot, chargeRequest, pricedModel, spendingHold } from "./spending.ts";
import { planToolUpdates } from "./tool-schemas.ts";
import type { Launch, Turn } from "./turn.ts";

/** Logs the next request in the turn, and arranges for it to be sent. */
export async function planModelCall(turn: Turn, parts: WorkerParts): Promise<void> {
  const now = isRehearsal(turn.task) ? await rehearseRequest(turn, parts) : turn.now;
  if (now === undefined) return;
  const model = pricedModel(turn, parts);
  const hold = await spendingHold(turn.task, model, parts);
  if (hold) return void turn.apply(hold);
  if (awaitsSlot(turn, model.name, parts)) return;
  const { revision } = turn.task;
  await planRecall(turn, parts, now);
  // A search by meaning is paid for too.
  const late =
    turn.task.revision > revision &&
    parts.deployment().memory.embedder &&
    (await spendingHold(turn.task, model, parts));
  if (late) return void turn.apply(late);
  planToolUpdates(turn, parts.deployment());
  const { task, history, eventAt, worker } = turn;
  const { agent, prompt: previous } = history;
  const request = planRequest({
    task,
    agent,
    previous,
    eventAt,
    now,
    resultShownBytes: parts.limits.toolResultShownBytes,
  });
  const event = turn.apply(requestModel(agent, worker, request, countRepeats(task, eventAt), model.price));
  if ("tooLarge" in request || !event || event.type === "TaskPaused") return;
  if (event.type === "ModelRequested") turn.prompt = request.prompt;
  turn.launches.push(modelLaunch(turn, model, request.prompt, event, parts));
}

function modelLaunch(
  { task, history: { agent }, holder }: Turn,
  settings: ModelSettings,
  prompt: Prompt,
  { type, revision }: TaskEvent,
  parts: WorkerParts,
): Launch {
  const isSummary = type === "SummaryRequested";
  const model = parts.deployment().models.get(settings.name);
  const meter = newMeter();
  const deltas = parts.deltas.writer(task.id, revision, parts.deployment().audit.redaction);
  const onText = (text: string) => isSummary || deltas.write(text);
  const send = ({ timeoutMs, complete }: DeployedModel, abort: AbortSignal) =>
    parts.tracer.modelCall(task, settings, async () => {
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
      const patience = { retries: model?.retries ?? 0, jitter: Math.random() };
      return [spent, (usage) => recordModelFailure(agent, revision, { ...failureOf(error), usage }, patience)];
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
        report(record(await chargeRequest(task, revision, usage, parts, abort)), slot?.release);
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
