import { randomUUID } from "node:crypto";
import {
  BULK_TASKS_MAX,
  type BulkAction,
  type BulkStart,
  bulkEvents,
  bulkStream,
  ended,
  evolveBulkAction,
  type NewBulkEvent,
  noSuchBulkAction,
  stopBulkAction,
  type Unchanged,
} from "../../domain/bulk/bulk-action.ts";
import { type BulkRequest, selectionOf } from "../../domain/bulk/request.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { asUuid } from "../../domain/core/digest.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import { asObject, sameJson, toJson } from "../../domain/core/json.ts";
import { nameFor } from "../../domain/log/owner.ts";
import { isName } from "../../domain/log/streams.ts";
import type { TaskCriteria } from "../../domain/summary/task-summary.ts";
import { Aggregates } from "../log/aggregates.ts";
import { livingOwner, tenantOwner } from "../log/owners.ts";
import { actorFor, type Caller, idempotencyParts } from "../task/caller.ts";
import type { BulkDeps, Selected } from "./changes.ts";

export interface BulkViews {
  /** The first tasks that match, oldest first, as of one moment that is no earlier than the call. */
  select(criteria: TaskCriteria, limit: number): Promise<Selected[]>;
  /** The actions that have not ended, oldest first. */
  unfinished(limit: number): Promise<{ id: string; tenantRef: string | null }[]>;
}

export type IdentifiedBulkAction = BulkAction & { id: string };

/** An unchanged task's number is its event's revision times this, plus its index in that event. */
const NUMBERS_PER_EVENT = 1000;

/** Starts, reads and stops the bulk actions of one scope. Each has its own stream. */
export class BulkActions {
  private readonly actions: Aggregates<typeof bulkEvents, BulkAction>;

  constructor(
    private readonly deps: BulkDeps,
    private readonly views: BulkViews,
  ) {
    this.actions = new Aggregates(deps, {
      catalog: bulkEvents,
      evolve: evolveBulkAction,
      encryptedFor: ({ ownerRef }) => ownerRef,
      headersOnly: true,
      cached: true,
    });
  }

  /** All scopes share the cache of states, so the log is asked first whether the stream is in this one. */
  async find(id: string): Promise<IdentifiedBulkAction | undefined> {
    const isReached = isName(id) && (await this.deps.log.covers(bulkStream(id)));
    const action = isReached ? await this.actions.load(bulkStream(id)) : undefined;
    return action && { ...action, id };
  }

  async require(id: string): Promise<IdentifiedBulkAction> {
    const action = await this.find(id);
    if (!action) throw noSuchBulkAction(id);
    return action;
  }

  async start(caller: Caller, request: BulkRequest, idempotencyKey: string | null): Promise<IdentifiedBulkAction> {
    const { log } = this.deps;
    const { kind, budget, filter, reason, stage } = request;
    const criteria = selectionOf(request);
    const id = idempotencyKey === null ? randomUUID() : await this.idFor(caller, idempotencyKey);
    const ownerRef = criteria.subjectRef ?? log.tenantRef;
    const actor = actorFor(caller, await livingOwner(log, { subjectRef: ownerRef }));
    const startOf = (total: number): BulkStart => ({
      type: "BulkActionStarted",
      data: { kind, total, ownerRef, budget },
      content: { filter, reason, stage },
    });
    const { stored } = await this.actions.execute(bulkStream(id), actor, async (existing) => {
      if (existing) return [];
      const tasks = await this.select(criteria);
      const content = { criteria: asObject(toJson(criteria)), tasks };
      const begun: NewBulkEvent[] = [startOf(tasks.length), { type: "BulkTasksSelected", data: {}, content }];
      return tasks.length > 0 ? begun : [...begun, ended("DONE")];
    });
    const action = await this.require(id);
    if (stored) return action;
    const [first, wanted] = [await this.startEvent(id), log.redacted(startOf(action.total))];
    if (sameJson([first.data, first.content], [wanted.data, wanted.content])) return action;
    throw new PerdureError(
      "CONFLICT",
      `That idempotency key started the bulk action ${id} with other input. Use a new key.`,
    );
  }

  async stop(caller: Caller, id: string): Promise<IdentifiedBulkAction> {
    const { ownerRef } = await this.require(id);
    return this.change(id, actorFor(caller, await this.deps.log.ownerOf({ subjectRef: ownerRef })), stopBulkAction);
  }

  async change(id: string, actor: Actor, decide: (action: BulkAction) => NewBulkEvent[]) {
    const { state } = await this.actions.execute(bulkStream(id), actor, (action) => (action ? decide(action) : []));
    if (!state) throw noSuchBulkAction(id);
    return { ...state, id };
  }

  startEvent(id: string) {
    return this.eventAt(id, 0, "BulkActionStarted");
  }

  /** Null once the action's subject or tenant has been erased. */
  async selection(id: string): Promise<{ criteria: TaskCriteria; tasks: Selected[] } | null> {
    return (await this.eventAt(id, 1, "BulkTasksSelected")).content;
  }

  /** The tasks that were left as they were, each with a number that rises, after the one with that number. */
  async *unchanged(id: string, after: number): AsyncGenerator<[number, Unchanged]> {
    const { log } = this.deps;
    for await (const page of log.pages(bulkStream(id), Math.max(2, Math.floor(after / NUMBERS_PER_EVENT)))) {
      for (const stored of page) {
        const event = await log.open(bulkEvents, stored);
        if (event.type !== "BulkActionAdvanced") continue;
        for (const [index, each] of event.content?.unchanged.entries() ?? []) {
          const number = event.revision * NUMBERS_PER_EVENT + index;
          if (number > after) yield [number, each];
        }
      }
    }
  }

  private async select(criteria: TaskCriteria): Promise<Selected[]> {
    const tasks = await this.views.select(criteria, BULK_TASKS_MAX + 1);
    if (tasks.length <= BULK_TASKS_MAX) return tasks;
    throw new PerdureError(
      "LIMIT_EXCEEDED",
      `The filter matches more than ${BULK_TASKS_MAX} tasks, which is the most for one bulk action. Narrow it, for example by time.`,
    );
  }

  /** A key whose action has been disposed of gets a new id, as a task's does. */
  private async idFor(caller: Caller, key: string): Promise<string> {
    const { log } = this.deps;
    const owner = (await tenantOwner(log)) ?? log.keyring.deployment;
    for (let round = 0; ; round++) {
      const id = asUuid(nameFor(owner, "bulk", round, ...idempotencyParts(caller, owner, key)));
      if (!(await log.retirementOf(bulkStream(id)))?.isDisposed) return id;
    }
  }

  private async eventAt<Type extends NewBulkEvent["type"]>(id: string, revision: number, type: Type) {
    const { log } = this.deps;
    const event = await log.open(bulkEvents, await log.storedAt({ stream: bulkStream(id), revision }));
    if (event.type !== type) throw new Error(`Revision ${revision} of the bulk action ${id} is not ${type}.`);
    return event as Extract<typeof event, { type: Type }>;
  }
}
