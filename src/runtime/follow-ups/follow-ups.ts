import type { Actor } from "../../domain/core/actor.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import type { Instant } from "../../domain/core/time.ts";
import {
  changeFollowUp,
  evolveFollowUp,
  type FollowUp,
  followUpEvents,
  followUpStream,
  type NewFollowUpEvent,
  noSuchFollowUp,
} from "../../domain/follow-ups/follow-up.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import { isName } from "../../domain/log/streams.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Locks } from "../cluster/ports.ts";
import type { Clock } from "../core/clock.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import type { Limits } from "../core/limits.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { Log } from "../log/log.ts";

export interface FollowUpViews {
  /** The ids of the open follow-ups, most urgent first. */
  open(agent: string, subjectRef: string | null): Promise<string[]>;
  /** The ids of the follow-ups that are due, or whose task has ended or was never created. */
  needingWork(now: Instant): Promise<string[]>;
  /** The ids of the open follow-ups that are encrypted under a task's own key, or belong to that tenant. */
  openUnder(keyRef: string): Promise<string[]>;
}

type Added = Extract<NewFollowUpEvent, { type: "FollowUpAdded" }>;

export type IdentifiedFollowUp = FollowUp & { id: string };

const newAddingLock = () => new KeyedLock();

/** Reads and changes agents' follow-ups. Each follow-up has its own stream. */
export class FollowUps {
  private readonly items: Aggregates<typeof followUpEvents, FollowUp>;

  constructor(
    private readonly deps: { log: Log; clock: Clock; limits: Limits; locks: Locks },
    private readonly views: FollowUpViews,
  ) {
    this.items = new Aggregates(deps, {
      catalog: followUpEvents,
      evolve: evolveFollowUp,
      encryptedFor: (item) => ownerRefOf(item),
    });
  }

  async find(id: string): Promise<IdentifiedFollowUp | undefined> {
    const item = isName(id) ? await this.items.load(followUpStream(id)) : undefined;
    return item && { ...item, id };
  }

  async open({ agent, subjectRef }: Task): Promise<IdentifiedFollowUp[]> {
    const ids = await this.views.open(agent, subjectRef);
    const found = await Promise.all(ids.map((id) => this.deps.log.unlessDamaged(() => this.find(id))));
    return found.filter((item) => item !== undefined);
  }

  /** Adds are serialised for each agent and subject across processes, so that the limit on open follow-ups holds. */
  add(id: string, actor: Actor, added: Added): Promise<FollowUp | undefined> {
    const key = JSON.stringify(["follow-ups", added.data.agent, added.data.subjectRef ?? tenantOf(added.data)]);
    return this.deps.log.shared
      .get(newAddingLock)
      .run(key, () => this.deps.locks.hold(key, () => this.addWithinLimit(id, actor, added)));
  }

  private async addWithinLimit(id: string, actor: Actor, added: Added): Promise<FollowUp | undefined> {
    const { openFollowUps } = this.deps.limits;
    const { state } = await this.items.execute(followUpStream(id), actor, async (existing) => {
      if (existing) return [];
      if ((await this.views.open(added.data.agent, added.data.subjectRef)).length < openFollowUps) return [added];
      throw new PerdureError(
        "LIMIT_EXCEEDED",
        `Too many follow-ups are open: limits.openFollowUps is ${openFollowUps}. Cancel some.`,
      );
    });
    return state;
  }

  /** Cancels the open follow-ups of a tenant, or of a task that has its own key, when that is erased. */
  async cancelUnder(keyRef: string, actor: Actor): Promise<void> {
    for (const id of await this.views.openUnder(keyRef)) {
      await this.deps.log.unlessDamaged(() =>
        this.change(id, actor, (item) => (item.status === "OPEN" ? changeFollowUp(item, "cancel") : [])),
      );
    }
  }

  async change(
    id: string,
    actor: Actor,
    decide: (item: FollowUp, now: Instant) => NewFollowUpEvent[] | Promise<NewFollowUpEvent[]>,
  ): Promise<IdentifiedFollowUp> {
    const changed = isName(id)
      ? await this.items.execute(followUpStream(id), actor, (item, now) => (item ? decide(item, now) : []))
      : undefined;
    if (!changed?.state) throw noSuchFollowUp(id);
    return { ...changed.state, id };
  }
}
