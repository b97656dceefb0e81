import type { Instant } from "../../domain/core/time.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import type { TaskStatus } from "../../domain/task/status.ts";
import { type Delivery, deliveryEvents, evolveDelivery, type WaitingDelivery } from "../../domain/triggers/delivery.ts";
import { triggerEvents } from "../../domain/triggers/events.ts";
import { evolveTrigger, type Trigger } from "../../domain/triggers/state.ts";
import { triggerStream } from "../../domain/triggers/streams.ts";
import type { StarterDeps } from "../agent/starter.ts";
import type { Locks } from "../cluster/ports.ts";
import type { Logger } from "../core/logger.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { KeyStore } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import type { SnapshotStore } from "../log/snapshot-store.ts";
import type { SpendCaps } from "../spend/guard.ts";
import type { DeployedTrigger } from "./contract.ts";

/** What the read models know of triggers. They may lag, so decisions are checked against the streams. */
export interface TriggerViews {
  /** The triggers that are not removed, or still have deliveries waiting. */
  triggers(
    fresh: boolean,
  ): Promise<{ name: string; tenantRef: string | null; revision: number; kind: string; waiting: boolean }[]>;
  /** The trigger's waiting deliveries, oldest first. */
  waiting(trigger: string, manualOnly: boolean): Promise<WaitingDelivery[]>;
  /** Counts the waiting deliveries, and the runs that wait for a worker or are held by a spend cap. */
  backlog(trigger: string): Promise<number>;
  lastRun(trigger: string, subjectRef: string | null, statuses: TaskStatus[]): Promise<string | undefined>;
  /** Whether each of the latest runs that have an outcome failed, newest first. */
  failures(trigger: string, since: Instant, count: number): Promise<boolean[]>;
  /** The streams of the deliveries that went to these tasks. */
  deliveriesTo(taskIds: readonly string[]): Promise<string[]>;
  /** The names of the triggers that have ever been about that subject, or in that tenant. */
  namesFor(ownerRef: string): Promise<string[]>;
}

/** A trigger's name is unique only in its tenant, so these are always bound to one tenant, or to none. */
export interface TriggerDeps extends StarterDeps {
  log: Log;
  logger: Logger;
  spend: SpendCaps;
  locks: Locks;
  /** Whether what that task said must not be passed on to another task about that subject. */
  mustWithhold(taskId: string, subjectRef: string | null): Promise<boolean>;
  views: TriggerViews;
  triggers: Aggregates<typeof triggerEvents, Trigger>;
  deliveries: Aggregates<typeof deliveryEvents, Delivery>;
}

/** What the scheduler needs, which serves every tenant's triggers. */
export interface AllTriggers extends Pick<TriggerDeps, "log" | "logger" | "clock" | "deployment" | "reader" | "views"> {
  keyring: KeyStore;
  of(tenantRef: string | null): TriggerDeps;
}

/** The triggers' services in the tenant that the config names. */
export async function depsNamed(all: AllTriggers, tenant: string | null): Promise<TriggerDeps> {
  return all.of(tenant === null ? null : (await all.keyring.ensureTenant(tenant)).ref);
}

export const streamOfTrigger = ({ log }: Pick<TriggerDeps, "log">, name: string): string =>
  log.own(triggerStream(name));

/** The config's trigger of that name, if it is this tenant's. */
export async function configured({ deployment, log }: TriggerDeps, name: string): Promise<DeployedTrigger | undefined> {
  const deployed = deployment().triggers.get(name);
  const isOwn =
    deployed && (deployed.tenant === null ? log.tenantRef === null : deployed.tenant === (await log.tenantName()));
  return isOwn ? deployed : undefined;
}

export function triggerStreams(
  deps: Pick<TriggerDeps, "log" | "clock">,
  snapshots: SnapshotStore | undefined,
): Pick<TriggerDeps, "triggers" | "deliveries"> {
  return {
    triggers: new Aggregates(deps, {
      catalog: triggerEvents,
      evolve: evolveTrigger,
      encryptedFor: ({ rules }) => rules.subjectRef,
      cached: true,
      snapshots,
    }),
    deliveries: new Aggregates(deps, {
      catalog: deliveryEvents,
      evolve: evolveDelivery,
      encryptedFor: ({ received }) => ownerRefOf(received.data),
    }),
  };
}
