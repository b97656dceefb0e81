import type { Briefing } from "../../domain/agent/briefing.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { asObject, type Json } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import type { Start } from "../../domain/task/start.ts";
import type { TaskStatus } from "../../domain/task/status.ts";
import type { Task } from "../../domain/task/task.ts";
import { briefingOf, endedTaskIn, type NewDeliveryEvent, payloadOf } from "../../domain/triggers/delivery.ts";
import type { Firing, NewTriggerEvent } from "../../domain/triggers/events.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { deliveryStream } from "../../domain/triggers/streams.ts";
import { requireAgent } from "../agent/deployment.ts";
import { hasRetiredSince, startFromEvent } from "../agent/starter.ts";
import { SCHEDULER } from "../cluster/scheduler.ts";
import type { HeartbeatContext } from "./contract.ts";
import { streamOfTrigger, type TriggerDeps } from "./dependencies.ts";

interface TriggeredRun extends Pick<Start, "id" | "agentVersion" | "subjectRef" | "keyRef" | "priority"> {
  /** The event that requested the run. */
  source: EventRef;
  briefing: Briefing;
  chain: string[];
  conversation?: boolean;
  state?: Json;
}

/** The state and result that the trigger's earlier runs left for that subject. Text never passes to another subject. */
export async function continuityOf(
  { views, reader }: TriggerDeps,
  name: string,
  subjectRef: string | null,
): Promise<Omit<HeartbeatContext, "at" | "signal">> {
  const latest = async (...statuses: TaskStatus[]) => {
    const id = await views.lastRun(name, subjectRef, statuses);
    return id === undefined ? undefined : reader.require(id);
  };
  // The state of a run that is still open counts, so that the next run is not given the same work.
  const [completed, unfailed] = await Promise.all([
    latest("COMPLETED"),
    latest("COMPLETED", "QUEUED", "RUNNING", "WAITING"),
  ]);
  const saved = unfailed && (await reader.eventAt(unfailed.id, unfailed.triggerStateRevision));
  return {
    state: asObject(saved?.content).triggerState ?? null,
    previous: completed
      ? { taskId: completed.id, result: await reader.answer(completed), completedAt: new Date(completed.updatedAt) }
      : null,
  };
}

/** Whether the next run of a trigger will go on from this one, however long that takes. */
export async function carriesContinuity(deps: TriggerDeps, { id, origin, subjectRef }: Task): Promise<boolean> {
  const name = origin?.trigger;
  const trigger = name ? await deps.triggers.load(streamOfTrigger(deps, name)) : undefined;
  if (!name || !trigger?.rules.continuity || trigger.removed) return false;
  return (await deps.views.lastRun(name, subjectRef, ["COMPLETED"])) === id;
}

const WITHHELD = "Withheld, since it may repeat something that has been forgotten.";

/** Starts a trigger's run, unless its task exists already. */
export async function startRun(
  deps: TriggerDeps,
  name: string,
  trigger: Trigger,
  { source, chain, state, ...run }: TriggeredRun,
): Promise<void> {
  if (await deps.reader.find(run.id, 0)) return;
  const { state: saved, previous } = trigger.rules.continuity
    ? await continuityOf(deps, name, run.subjectRef)
    : { state: null, previous: null };
  const knowsForgotten = (taskId: string) => deps.mustWithhold(taskId, run.subjectRef);
  const mayTellForgotten = previous && (await knowsForgotten(previous.taskId));
  const current: Briefing = [];
  const after: string[] = [];
  for (const part of run.briefing) {
    const ended = endedTaskIn(part);
    const isWithheld = ended && (await knowsForgotten(ended.taskId));
    current.push(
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
    input: trigger.input,
    payload: payloadOf(current, trigger.rules.batch !== null) ?? (trigger.goal === "" ? {} : undefined),
    context: trigger.context,
    briefing: [...current, ...earlier],
    triggerState: state ?? saved,
    origin: {
      trigger: name,
      stream: source.stream,
      chain: [...new Set([...chain, name])],
      ...(after.length > 0 && { after }),
    },
  };
  await startFromEvent(deps, start, { id: `perdure:trigger:${name}` }, source);
}

/** Creates the task of the trigger's last firing, in case a crash or an outage prevented that. */
async function settleFiring(deps: TriggerDeps, name: string, trigger: Trigger): Promise<void> {
  if (!trigger.last || settledFirings.has(trigger.last)) return;
  const { data, content, revision } = trigger.last;
  const source = { stream: streamOfTrigger(deps, name), revision };
  if (await hasRetiredSince(deps.log, data.task, source)) return void settledFirings.add(trigger.last);
  const streams = data.deliveries.map((id) => deliveryStream(name, id));
  const deliveries = (await Promise.all(streams.map((stream) => deps.deliveries.load(stream)))).filter(
    (each) => each !== undefined,
  );
  await startRun(deps, name, trigger, {
    id: data.task,
    agentVersion: data.agentVersion,
    priority: data.priority,
    subjectRef: deliveries[0] ? deliveries[0].received.data.subjectRef : trigger.rules.subjectRef,
    keyRef: deliveries.length === 1 ? deliveries[0]?.received.data.keyRef : undefined,
    source,
    briefing: content?.briefing ?? briefingOf(deliveries),
    chain: deliveries.flatMap(({ received }) => received.data.chain),
    state: content?.state,
  });
  const routed: NewDeliveryEvent = {
    type: "DeliveryRouted",
    data: { reason: "gathered", task: data.task },
    content: null,
  };
  await Promise.all(
    streams.map((stream) => deps.deliveries.execute(stream, SCHEDULER, (each) => (each?.pending ? [routed] : []))),
  );
  settledFirings.add(trigger.last);
}

const settledFirings = new WeakSet<Firing>();

/** Every change to a trigger goes through here, so that a firing's task exists before any later event is appended. */
export async function changeTrigger(
  deps: TriggerDeps,
  name: string,
  actor: Actor,
  decide: (trigger: Trigger | undefined, now: Instant) => NewTriggerEvent[] | Promise<NewTriggerEvent[]>,
): Promise<Trigger | undefined> {
  const { state, stored } = await deps.triggers.execute(streamOfTrigger(deps, name), actor, async (trigger, now) => {
    if (trigger) await settleFiring(deps, name, trigger);
    return decide(trigger, now);
  });
  // The trigger is loaded again, since `settledFirings` is keyed by the objects of the cached state.
  const after = stored ? await deps.triggers.load(streamOfTrigger(deps, name)) : state;
  if (after) await settleFiring(deps, name, after);
  return after;
}

export async function fired(
  { deployment, versions }: TriggerDeps,
  { rules }: Trigger,
  { priority = rules.priority, ...data }: Pick<Firing["data"], "reason" | "task"> & Partial<Firing["data"]>,
  content: Firing["content"],
): Promise<NewTriggerEvent> {
  const agentVersion = await versions.register(requireAgent(deployment(), rules.agent, priority));
  return { type: "TriggerFired", data: { instant: null, deliveries: [], priority, agentVersion, ...data }, content };
}
