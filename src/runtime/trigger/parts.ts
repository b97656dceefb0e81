import { ownerRefOf } from "../../domain/log/owner.ts";
import type { TaskStatus } from "../../domain/task/status.ts";
import type { Instant } from "../../domain/time.ts";
import type { Delivery, WaitingDelivery } from "../../domain/trigger/delivery.ts";
import { deliveryEvents, evolveDelivery } from "../../domain/trigger/delivery.ts";
import { triggerEvents } from "../../domain/trigger/events.ts";
import type { Trigger } from "../../domain/trigger/state.ts";
import { evolveTrigger } from "../../domain/trigger/state.ts";
import type { Locks } from "../cluster/ports.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { EventLog } from "../log/event-log.ts";
import type { Logger } from "../logger.ts";
import type { Memories } from "../memory/memories.ts";
import type { SpendGuard } from "../spend/guard.ts";
import type { StarterParts } from "../task/starter.ts";

/** What the read models know of triggers. It points the way; the streams decide. */
export interface TriggerViews {
  /** Those that are not removed, or still have deliveries waiting. */
  triggers(fresh: boolean): Promise<{ name: string; revision: number; kind: string; waiting: boolean }[]>;
  /** Oldest first. */
  waiting(trigger: string, manualOnly: boolean): Promise<WaitingDelivery[]>;
  /** Deliveries that wait, and runs that wait for a worker or are held by a spend cap. */
  backlog(trigger: string): Promise<number>;
  lastRun(trigger: string, subjectRef: string | null, statuses: TaskStatus[]): Promise<string | undefined>;
  /** For the latest runs that have come to something, newest first, whether each failed. */
  failures(trigger: string, since: Instant, count: number): Promise<boolean[]>;
}

export interface TriggerParts extends StarterParts {
  log: EventLog;
  logger: Logger;
  spend: SpendGuard;
  locks: Locks;
  memories: Memories;
  views: TriggerViews;
  triggers: Aggregates<typeof triggerEvents, Trigger>;
  deliveries: Aggregates<typeof deliveryEvents, Delivery>;
}

const TRIGGERS_HELD = 10_000;

export function triggerStreams(
  parts: Pick<TriggerParts, "log" | "now">,
): Pick<TriggerParts, "triggers" | "deliveries"> {
  return {
    triggers: new Aggregates(
      parts,
      { catalog: triggerEvents, evolve: evolveTrigger, sealedFor: ({ rules }) => rules.subjectRef },
      TRIGGERS_HELD,
    ),
    deliveries: new Aggregates(parts, {
      catalog: deliveryEvents,
      evolve: evolveDelivery,
      sealedFor: ({ received }) => ownerRefOf(received.data),
    }),
  };
}
