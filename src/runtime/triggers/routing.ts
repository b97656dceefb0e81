import { sendMessage } from "../../domain/agent/conversation.ts";
import { briefingMaxBytes, shownBytes } from "../../domain/agent/prompt/opening.ts";
import { hasCode } from "../../domain/core/errors.ts";
import { batchesOf } from "../../domain/core/lists.ts";
import { ownershipOf } from "../../domain/log/owner.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { PRIORITIES } from "../../domain/task/events.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { signalTask } from "../../domain/task/waits.ts";
import {
  briefingOf,
  type Delivery,
  type DeliveryReceived,
  type NewDeliveryEvent,
  readyBatch,
  textOfDelivery,
  type WaitingDelivery,
} from "../../domain/triggers/delivery.ts";
import { isTooSoon, runId } from "../../domain/triggers/policy.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { deliveryStream } from "../../domain/triggers/streams.ts";
import { requireAgent } from "../agent/deployment.ts";
import { unusedTaskId } from "../agent/starter.ts";
import { SCHEDULER } from "../cluster/scheduler.ts";
import { lastWhere } from "../core/bisect.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import { precedes } from "../restores/restores.ts";
import { signalName } from "../task/caller.ts";
import { streamOfTrigger, type TriggerDeps } from "./dependencies.ts";
import { changeTrigger, fired, startRun } from "./runs.ts";

const dropped = (reason: "ended" | "erased" | "removed"): NewDeliveryEvent[] => [
  { type: "DeliveryDropped", data: { reason }, content: null },
];

/** Takes a waiting delivery to its task. Each way of doing so is safe to repeat. */
export async function routeDelivery(
  deps: TriggerDeps,
  name: string,
  trigger: Trigger,
  id: string,
): Promise<Delivery | undefined> {
  const { state } = await deps.deliveries.execute(deliveryStream(name, id), SCHEDULER, async (delivery) => {
    if (!delivery?.pending) return [];
    const { data, content } = delivery.received;
    if (trigger.removed || !content) return dropped(content ? "removed" : "erased");
    if (data.gathered) return [];
    const routed =
      data.target === null
        ? await toRun(deps, name, trigger, id, delivery)
        : await toSignal(deps, name, id, data.target, content);
    return routed ? [{ type: "DeliveryRouted", data: routed, content: null }] : dropped("ended");
  });
  return state;
}

type Route = Extract<NewDeliveryEvent, { type: "DeliveryRouted" }>["data"];

/** A thread is a series of conversations with derived ids. The first open one takes the message, or one starts. */
async function toRun(
  deps: TriggerDeps,
  name: string,
  trigger: Trigger,
  id: string,
  delivery: Delivery,
): Promise<Route> {
  const { thread, priority, chain } = delivery.received.data;
  const stream = deliveryStream(name, id);
  const taskOf = (generation: number) =>
    runId(deps.log.tenantRef, name, thread === null ? id : `${thread} ${generation}`);
  const received = thread === null ? undefined : await deps.log.storedAt({ stream, revision: 0 });
  for (let generation = received ? await generationAt(deps.log, received, taskOf) : 0; ; generation++) {
    const task = received ? taskOf(generation) : await unusedTaskId(deps.log, taskOf(generation));
    if (received && (await wasOver(deps.log, task, received))) continue;
    if (thread === null || !(await deps.reader.find(task))) {
      const agentVersion = await deps.versions.register(requireAgent(deps.deployment(), trigger.rules.agent, priority));
      await startRun(deps, name, trigger, {
        id: task,
        agentVersion,
        ...ownershipOf(delivery.received.data),
        priority,
        chain,
        conversation: thread !== null,
        source: { stream, revision: 0 },
        briefing: briefingOf([delivery]),
      });
    }
    if (thread === null || (await deps.reader.require(task)).origin?.stream === stream)
      return { reason: "started", task };
    const text = textOfDelivery(delivery);
    if (await accepts(deps, name, task, async () => sendMessage(text, id, { delivered: true })))
      return { reason: "messaged", task };
  }
}

/** The thread's latest conversation when the delivery arrived. The earlier ones had ended, so none of them took it. */
async function generationAt(log: Log, received: StoredEvent, taskOf: (generation: number) => string) {
  const hadBegun = async (task: string) =>
    (await wasOver(log, task, received)) || precedes(log, received, taskStream(task), 0);
  return Math.max(0, await lastWhere((generation) => hadBegun(taskOf(generation))));
}

/** Whether a conversation is known to have ended before a delivery, without reading the archive. */
async function wasOver(log: Log, task: string, received: StoredEvent): Promise<boolean> {
  const retirement = await log.retirementOf(taskStream(task));
  return retirement !== undefined && (retirement.isDisposed || retirement.position < received.position);
}

async function toSignal(
  deps: TriggerDeps,
  name: string,
  key: string,
  task: string,
  content: NonNullable<DeliveryReceived["content"]>,
): Promise<Route | undefined> {
  const [payload, given] = [content.payload, content.signal ?? ""];
  const command = async (target: Task) =>
    signalTask({ name: given, signal: signalName(await deps.log.ownerOf(target), given), payload, key });
  return (await accepts(deps, name, task, command)) ? { reason: "signalled", task } : undefined;
}

/** Runs a command on a task, and returns false if the task has ended. */
function accepts(
  { dispatcher }: TriggerDeps,
  name: string,
  id: string,
  command: (task: Task) => Promise<Command>,
): Promise<boolean> {
  return dispatcher
    .execute(id, async (task) => ({ command: await command(task), actor: { id: `perdure:trigger:${name}` } }))
    .then(
      () => true,
      (error) => (hasCode(error, "CONFLICT") ? false : Promise.reject(error)),
    );
}

/** Starts one run for deliveries that have waited together, if it is time. Says whether it did. */
export async function gatherDeliveries(deps: TriggerDeps, name: string, waiting: WaitingDelivery[]): Promise<boolean> {
  let gathered = false;
  await changeTrigger(deps, name, SCHEDULER, async (trigger, now) => {
    gathered = false;
    const ready = trigger && !isTooSoon(trigger, now) && readyBatch(trigger.rules, waiting, now);
    if (!ready) return [];
    // The read model may lag, so the streams are checked. Any competing run must go through this trigger's stream too.
    const states = await Promise.all(ready.map(({ id }) => routeDelivery(deps, name, trigger, id)));
    const [first] = ready;
    if (!first || !states.every((delivery): delivery is Delivery => delivery?.pending === true)) return [];
    const batch = ready.slice(0, countThatFit(deps, trigger, states));
    const priority = PRIORITIES.find((each) => batch.some((delivery) => delivery.priority === each));
    gathered = true;
    const deliveries = batch.map(({ id }) => id);
    const task = await unusedTaskId(deps.log, runId(deps.log.tenantRef, name, first.id));
    return [await fired(deps, trigger, { reason: "deliveries", task, priority, deliveries }, null)];
  });
  return gathered;
}

/** How many of the deliveries a run can be shown whole. The others wait for the next run. */
function countThatFit({ deployment }: TriggerDeps, { rules }: Trigger, deliveries: Delivery[]): number {
  const { workflow, models } = requireAgent(deployment(), rules.agent, rules.priority);
  // A workflow's input is a list only if its trigger batches.
  if (workflow && !rules.batch) return 1;
  const room = briefingMaxBytes(models[0]);
  const bytesOf = (delivery: Delivery) => shownBytes(briefingOf([delivery]));
  return room === Infinity ? deliveries.length : (batchesOf(deliveries, bytesOf, room)[0]?.length ?? 0);
}

export async function routeWaiting(deps: TriggerDeps, name: string, trigger: Trigger): Promise<void> {
  // Accepted deliveries keep waiting for a trigger that was removed from the config, since it may come back.
  if (trigger.removed && trigger.rules.fromConfig && !(await deps.log.isErased({ subjectRef: deps.log.tenantRef })))
    return;
  const waiting = await deps.views.waiting(name, trigger.paused && !trigger.removed);
  const failures: unknown[] = [];
  for (const { id } of waiting.filter(({ gathered }) => !gathered || trigger.removed)) {
    await routeDelivery(deps, name, trigger, id).catch((error) =>
      hasCode(error, "UNAVAILABLE") ? Promise.reject(error) : failures.push(error),
    );
  }
  let left = trigger.removed ? [] : waiting.filter(({ gathered }) => gathered);
  while (left.length > 0 && (await gatherDeliveries(deps, name, left))) {
    const taken = (await deps.triggers.load(streamOfTrigger(deps, name)))?.last?.data.deliveries ?? [];
    left = left.filter(({ id }) => !taken.includes(id));
  }
  if (failures.length > 0) throw failures[0];
}
