import type { Instant } from "../../domain/core/time.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import type { TaskStatus } from "../../domain/task/status.ts";
import { type Delivery, deliveryEvents, evolveDelivery, type WaitingDelivery } from "../../domain/triggers/delivery.ts";
import { triggerEvents } from "../../domain/triggers/events.ts";
import { evolveTrigger, type Trigger } from "../../domain/triggers/state.ts";
import type { StarterDeps } from "../agent/starter.ts";
import type { Locks } from "../cluster/ports.ts";
import type { Logger } from "../core/logger.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { Log } from "../log/log.ts";
import type { SpendGuard } from "../spend/guard.ts";

/** What the read models know of triggers. They may lag, so decisions are checked against the streams. */
export interface TriggerViews {
  /** The triggers that are not removed, or still have deliveries waiting. */
  triggers(fresh: boolean): Promise<{ name: string; revision: number; kind: string; waiting: boolean }[]>;
  /** The trigger's waiting deliveries, oldest first. */
  waiting(trigger: string, manualOnly: boolean): Promise<WaitingDelivery[]>;
  /** Counts the waiting deliveries, and the runs that wait for a worker or are held by a spend cap. */
  backlog(trigger: string): Promise<number>;
  lastRun(trigger: string, subjectRef: string | null, statuses: TaskStatus[]): Promise<string | undefined>;
  /** Whether each of the latest runs that have an outcome failed, newest first. */
  failures(trigger: string, since: Instant, count: number): Promise<boolean[]>;
  /** The streams of the deliveries that went to these tasks. */
  deliveriesTo(taskIds: readonly string[]): Promise<string[]>;
  /** The names of the triggers that have ever been about the subject. */
  namesForSubject(subjectRef: string): Promise<string[]>;
}

export interface TriggerDeps extends StarterDeps {
  log: Log;
  logger: Logger;
  spend: SpendGuard;
  locks: Locks;
  /** Whether what that task said must not be passed on to another task about that subject. */
  mustWithhold(taskId: string, subjectRef: string | null): Promise<boolean>;
  views: TriggerViews;
  triggers: Aggregates<typeof triggerEvents, Trigger>;
  deliveries: Aggregates<typeof deliveryEvents, Delivery>;
}

const CACHED_TRIGGERS_MAX = 10_000;

export function triggerStreams(deps: Pick<TriggerDeps, "log" | "clock">): Pick<TriggerDeps, "triggers" | "deliveries"> {
  return {
    triggers: new Aggregates(
      deps,
      { catalog: triggerEvents, evolve: evolveTrigger, encryptedFor: ({ rules }) => rules.subjectRef },
      CACHED_TRIGGERS_MAX,
    ),
    deliveries: new Aggregates(deps, {
      catalog: deliveryEvents,
      evolve: evolveDelivery,
      encryptedFor: ({ received }) => ownerRefOf(received.data),
    }),
  };
}
