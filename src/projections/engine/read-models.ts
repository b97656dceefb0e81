import type { Clock } from "../../runtime/core/clock.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import { type Position, START } from "../../runtime/log/event-store.ts";
import type { Log } from "../../runtime/log/log.ts";
import type { TaskRepository } from "../../runtime/task/repository.ts";
import { boundSql } from "./binding.ts";
import { DamagedStreams } from "./damage.ts";
import { tablesOf } from "./packs.ts";
import { isNotBuilt, LIVE_SCHEMA, type Projection } from "./projection.ts";
import type { ReadModelStore } from "./store.ts";

/** How long an erasure waits for a read model. */
export const ERASURE_WAIT_MS = 15_000;

/**
 * Lists across tasks, whichever process projects them. They hold only the rows in the log's scope. Unless stale data is
 * allowed, each sees every write that was acknowledged before it began.
 */
export class ReadModels {
  readonly sql: Sql;
  readonly log: Log;
  readonly clock: Clock;
  readonly tasks: TaskRepository;
  readonly projections: readonly Projection[];
  readonly damaged: Pick<DamagedStreams, "list" | "count" | "names">;

  constructor(
    private readonly store: ReadModelStore,
    sql: Sql,
    tasks: TaskRepository,
  ) {
    [this.tasks, this.log, this.clock, this.projections] = [tasks, tasks.log, tasks.log.clock, store.projections];
    this.sql = this.log.scope ? boundSql(sql, store.projections, this.log.scope) : sql;
    this.damaged = new DamagedStreams(this.sql, LIVE_SCHEMA);
  }

  /** Waits until all of these have gone past that position, and gives how far. */
  beyond(projections: Projection[], position: Position, signal: AbortSignal): Promise<Position> {
    return this.store.beyond(projections, position, signal);
  }

  ready(projection: Projection, allowStale: boolean): Promise<void> {
    return allowStale ? this.store.reach(projection, START) : this.reachHead(projection);
  }

  async reachHead(projection: Projection, waitMs?: number): Promise<void> {
    await this.store.reach(projection, await this.log.head(), waitMs);
  }

  /** For work that is tried again anyway: a table that is not there yet has no rows. */
  ifBuilt<Found>(text: string, values?: unknown[]): Promise<Found[]> {
    return this.sql.query<Found>(text, values).catch((error) => (isNotBuilt(error) ? [] : Promise.reject(error)));
  }

  async ids(text: string, values?: unknown[]): Promise<string[]> {
    return (await this.ifBuilt<{ id: string }>(text, values)).map(({ id }) => id);
  }

  /** The tenants that have rows in a table with a `tenantIndex`. It skips from each to the next in that index. */
  async tenantsIn(projection: Projection): Promise<string[]> {
    const found: string[] = [];
    for (const name of tablesOf(projection)) {
      const after = (last: string) => `(select min(tenant) from ${LIVE_SCHEMA}.${name} where tenant > ${last})`;
      const skipping = `with recursive found (id) as (select ${after("''")} union all select ${after("found.id")} from found where id is not null)
        select id from found where id is not null`;
      for (const id of await this.ids(skipping)) found.push(id);
    }
    return [...new Set(found)].sort();
  }
}
