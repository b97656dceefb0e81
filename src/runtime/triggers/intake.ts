import type { Actor } from "../../domain/core/actor.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import type { Json } from "../../domain/core/json.ts";
import type { Owned } from "../../domain/log/owner.ts";
import {
  type Delivery,
  type DeliveryReceived,
  isBatched,
  type NewDeliveryEvent,
} from "../../domain/triggers/delivery.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { deliveryStream } from "../../domain/triggers/streams.ts";
import { withOwner } from "../agent/starter.ts";
import { withDeadline } from "../core/deadline.ts";
import { sharedName } from "../log/owners.ts";
import { streamOfTrigger, type TriggerDeps } from "./dependencies.ts";
import { gatherDeliveries, routeDelivery } from "./routing.ts";

interface IncomingDelivery
  extends Owned,
    Partial<Pick<DeliveryReceived["data"], "priority" | "thread" | "target" | "chain">> {
  reason: DeliveryReceived["data"]["reason"];
  /** The sender's id for the delivery. */
  key: string;
  actor: Actor;
  payload: Json;
  signal?: string;
  event?: string;
}

export interface AcceptedDelivery {
  id: string;
  duplicate: boolean;
  taskId: string | null;
}

/** The sender gets its response within this time. The scheduler finishes any routing that takes longer. */
const ROUTING_MS = 1000;

/** Counts, by the trigger's stream, the deliveries that this process has accepted and the read models may not show yet. */
const newAdmitted = () => new Map<string, number>();

/** Stores each delivery once, and routes it to its task. */
export class Intake {
  constructor(private readonly deps: TriggerDeps) {}

  async receive(name: string, trigger: Trigger, incoming: IncomingDelivery): Promise<AcceptedDelivery> {
    const { rules } = trigger;
    const { key, actor, payload, signal = null, event, reason } = incoming;
    const { priority = rules.priority, thread = null, target = null, chain = [] } = incoming;
    const id = await sharedName(this.deps.log, (each) => deliveryStream(name, each), "delivery", reason, key);
    // A gathered delivery fires through the trigger's own stream, so that scheduled runs do not overlap its run.
    const isScheduled = rules.kind !== "WEBHOOK" && rules.kind !== "TASK_END";
    const gathered =
      thread === null &&
      target === null &&
      (isScheduled || rules.minGapMs > 0 || isBatched(rules, { reason, priority }));
    const data = { reason, priority, gathered, thread, target, chain };
    const [admitted, stream] = [this.deps.log.shared.get(newAdmitted), streamOfTrigger(this.deps, name)];
    const store = () => {
      const ahead = admitted.get(stream) ?? 0;
      admitted.set(stream, ahead + 1);
      return this.deps.deliveries
        .execute(deliveryStream(name, id), actor, async (existing): Promise<NewDeliveryEvent[]> => {
          if (existing) return [];
          const received = async (): Promise<NewDeliveryEvent> => ({
            type: "DeliveryReceived",
            data: { ...data, ...(await withOwner(this.deps.keyring, incoming)) },
            content: { payload, signal, event },
          });
          if (chain.includes(name))
            return [await received(), { type: "DeliveryDropped", data: { reason: "loop" }, content: null }];
          // A task's ending is never refused, since nobody would send it again.
          if (reason !== "task" && ahead + (await this.deps.views.backlog(name)) >= rules.backlog) {
            throw new PerdureError(
              "LIMIT_EXCEEDED",
              `The backlog of the trigger ${name} is full: triggers.${name}.backlog is ${rules.backlog}.`,
            );
          }
          return [await received()];
        })
        .finally(() => admitted.set(stream, (admitted.get(stream) ?? 1) - 1));
    };
    // Only this process's deliveries can be counted before they are stored, so a lock keeps other processes out.
    const { state, stored } = await (reason === "task" ? store() : this.deps.locks.hold(`backlog ${stream}`, store));
    const mayGo = state?.pending && (!trigger.paused || reason === "manual");
    const routed = mayGo
      ? await withDeadline(this.deps.clock, ROUTING_MS, undefined, () => this.route(name, trigger, id, state)).catch(
          () => state,
        )
      : state;
    return { id, duplicate: !stored, taskId: routed?.task ?? null };
  }

  private async route(
    name: string,
    trigger: Trigger,
    id: string,
    { received: { data, at } }: Delivery,
  ): Promise<Delivery | undefined> {
    if (data.gathered && data.reason === "manual") {
      const others = (trigger.rules.minGapMs > 0 ? await this.deps.views.waiting(name, true) : []).filter(
        (other) => other.id !== id && other.gathered,
      );
      await gatherDeliveries(this.deps, name, [...others, { ...data, id, at }]);
    }
    return routeDelivery(this.deps, name, trigger, id);
  }
}
