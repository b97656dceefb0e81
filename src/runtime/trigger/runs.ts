import type { Actor } from "../../domain/actor.ts";
import type { Json } from "../../domain/json.ts";
import type { Place } from "../../domain/log/envelope.ts";
import { deliveryStream, taskStream, triggerStream } from "../../domain/log/streams.ts";
import type { Start } from "../../domain/task/lifecycle/commands.ts";
import type { Briefing } from "../../domain/task/origin/events.ts";
import type { TaskStatus } from "../../domain/task/status.ts";
import type { Instant } from "../../domain/time.ts";
import type { DeliveryDraft } from "../../domain/trigger/delivery.ts";
import { briefingOf, endedTaskIn } from "../../domain/trigger/delivery.ts";
import type { Firing, TriggerDraft } from "../../domain/trigger/events.ts";
import type { Trigger } from "../../domain/trigger/state.ts";
import { SCHEDULER } from "../cluster/scheduler.ts";
import { requireAgent } from "../deployment.ts";
import { startWoken } from "../task/starter.ts";
import type { HeartbeatContext } from "./contract.ts";
import type { TriggerParts } from "./parts.ts";

export interface TriggeredRun extends Pick<Start, "id" | "agentVersion" | "subjectRef" | "keyRef" | "priority"> {
  /** The event that asked for it. */
  source: Place;
  briefing: Briefing;
  chain: string[];
  conversation?: boolean;
  state?: Json;
}

/** What the trigger's runs for that subject have left. Text never passes from one subject to another. */
export async function continuityOf(
  { views, reader }: TriggerParts,
  name: string,
  subjectRef: string | null,
): Promise<Omit<HeartbeatContext, "at" | "signal">> {
  const latest = async (...statuses: TaskStatus[]) => {
    const id = await views.lastRun(name, subjectRef, statuses);
    return id === undefined ? undefined : reader.require(id);
  };
  // A run that is still open has taken its news on, so the next is not given the same.
  const [completed, standing] = await Promise.all([
    latest("COMPLETED"),
    latest("COMPLETED", "QUEUED", "RUNNING", "WAITING"),
  ]);
  const saved = standing && (await reader.eventAt(standing.id, standing.origin?.stateRevision ?? 0));
  return {
    state: Object(saved?.content).triggerState ?? null,
    previous: completed
      ? { taskId: completed.id, result: await reader.answer(completed), completedAt: new Date(completed.updatedAt) }
      : null,
  };
}

const WITHHELD = "Withheld, since it may repeat something that has been forgotten.";

/** Does nothing if the task is there already. */
export async function startRun(
  parts: TriggerParts,
  name: string,
  trigger: Trigger,
  { source, chain, state, ...run }: TriggeredRun,
): Promise<void> {
  if (await parts.reader.find(run.id, 0)) return;
  const { state: saved, previous } = trigger.rules.continuity
    ? await continuityOf(parts, name, run.subjectRef)
    : { state: null, previous: null };
  const knowsForgotten = (taskId: string) => parts.memories.lineage.knowsForgotten(taskStream(taskId), run.subjectRef);
  const mayTellForgotten = previous && (await knowsForgotten(previous.taskId));
  const news: Briefing = [];
  const after: string[] = [];
  for (const part of run.briefing) {
    const ended = endedTaskIn(part);
    const isWithheld = ended && (await knowsForgotten(ended.taskId));
    news.push(
      isWithheld ? { ...part, value: { ...ended, result: WITHHELD, error: ended.error ? WITHHELD : null } } : part,
    );
    if (ended && !isWithheld) after.push(ended.taskId);
  }
  const earlier: Briefing = [
    ...(previous && !mayTellForgotten
      ? [{ label: `The previous run gave this at ${previous.completedAt.toISOString()}`, value: previous.result }]
      : []),
    ...(saved === null ? [] : [{ label: "The state that earlier runs saved", value: saved }]),
  ];
  const start = {
    conversation: false,
    ...run,
    goal: trigger.goal ?? "(erased)",
    context: trigger.context,
    briefing: [...news, ...earlier],
    triggerState: state ?? saved,
    origin: {
      trigger: name,
      stream: source.stream,
      chain: [...new Set([...chain, name])],
      ...(after.length > 0 && { after }),
    },
  };
  await startWoken(parts, start, { id: `perdure:trigger:${name}` }, source);
}

/** Carries out the trigger's last firing, if a crash or an outage came between. */
async function settleFiring(parts: TriggerParts, name: string, trigger: Trigger): Promise<void> {
  if (!trigger.last || settledFirings.has(trigger.last)) return;
  const { data, content, revision } = trigger.last;
  const streams = data.deliveries.map((id) => deliveryStream(name, id));
  const deliveries = (await Promise.all(streams.map((stream) => parts.deliveries.load(stream)))).filter(
    (each) => each !== undefined,
  );
  await startRun(parts, name, trigger, {
    id: data.task,
    agentVersion: data.agentVersion,
    priority: data.priority,
    subjectRef: deliveries[0] ? deliveries[0].received.data.subjectRef : trigger.rules.subjectRef,
    keyRef: deliveries.length === 1 ? deliveries[0]?.received.data.keyRef : undefined,
    source: { stream: triggerStream(name), revision },
    briefing: content?.briefing ?? briefingOf(deliveries),
    chain: deliveries.flatMap(({ received }) => received.data.chain),
    state: content?.state,
  });
  const routed: DeliveryDraft = {
    type: "DeliveryRouted",
    data: { reason: "gathered", task: data.task },
    content: null,
  };
  await Promise.all(
    streams.map((stream) => parts.deliveries.execute(stream, SCHEDULER, (each) => (each?.pending ? [routed] : []))),
  );
  settledFirings.add(trigger.last);
}

const settledFirings = new WeakSet<Firing>();

/** Every change to a trigger goes through here, so no firing is ever left behind a later event. */
export async function changeTrigger(
  parts: TriggerParts,
  name: string,
  actor: Actor,
  decide: (trigger: Trigger | undefined, now: Instant) => TriggerDraft[] | Promise<TriggerDraft[]>,
): Promise<Trigger | undefined> {
  const { state, stored } = await parts.triggers.execute(triggerStream(name), actor, async (trigger, now) => {
    if (trigger) await settleFiring(parts, name, trigger);
    return decide(trigger, now);
  });
  // Read again, since the fold that is kept is what remembers that its firing is settled.
  const after = stored ? await parts.triggers.load(triggerStream(name)) : state;
  if (after) await settleFiring(parts, name, after);
  return after;
}

export async function fired(
  { deployment, versions }: TriggerParts,
  { rules }: Trigger,
  { priority = rules.priority, ...data }: Pick<Firing["data"], "reason" | "task"> & Partial<Firing["data"]>,
  content: Firing["content"],
): Promise<TriggerDraft> {
  const agentVersion = await versions.register(requireAgent(deployment(), rules.agent, priority));
  return { type: "TriggerFired", data: { instant: null, deliveries: [], priority, agentVersion, ...data }, content };
}
