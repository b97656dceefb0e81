import { PerdureError } from "../domain/errors.ts";
import type { TaskCriteria, TaskSummary } from "../domain/task/summary.ts";
import { Bell } from "../runtime/async/bell.ts";
import type { EventStore, Position } from "../runtime/log/event-store.ts";
import type { Sql } from "../runtime/sql.ts";
import type { TaskCall } from "../runtime/task/timeline.ts";
import type { Listing } from "./listing.ts";
import type { Projection } from "./projection.ts";
import type { Projector } from "./projector.ts";
import { queueProjection } from "./queue/projection.ts";
import { Tables } from "./tables.ts";
import { tasksProjection } from "./tasks/projection.ts";
import { listTasks } from "./tasks/queries.ts";
import { toolCallsProjection } from "./tool-calls/projection.ts";
import { type CallCriteria, listToolCalls } from "./tool-calls/queries.ts";

export const PROJECTIONS: readonly Projection[] = [tasksProjection, toolCallsProjection, queueProjection];

export interface ReadModelStatus {
  name: string;
  caughtUp: boolean;
  problem: string | null;
}

const FRESHNESS_WAIT_MS = 2000;
const RECHECK_MS = 25;

/** Lists across tasks. Unless stale data is allowed, each sees every write that was acknowledged before it began. */
export class ReadModels {
  private readonly tables: Tables;

  constructor(
    private readonly sql: Sql,
    private readonly store: EventStore,
    private readonly projector: Projector,
  ) {
    this.tables = Tables.live(sql);
  }

  async tasks(criteria: TaskCriteria, allowStale: boolean): Promise<Listing<TaskSummary>> {
    await this.reachHead(tasksProjection, allowStale);
    return listTasks(this.sql, criteria);
  }

  async toolCalls(criteria: CallCriteria, allowStale: boolean): Promise<Listing<TaskCall>> {
    await this.reachHead(toolCallsProjection, allowStale);
    return listToolCalls(this.sql, criteria);
  }

  rebuild(): Promise<number> {
    return this.projector.rebuild();
  }

  async status(): Promise<ReadModelStatus[]> {
    const head = await this.store.head();
    return Promise.all(
      PROJECTIONS.map(async (projection) => ({
        name: projection.name,
        caughtUp: await this.hasReached(projection, head),
        problem: this.projector.problems.get(projection.name) ?? null,
      })),
    );
  }

  /** Throws when a store cannot be reached. */
  async problems(): Promise<string[]> {
    const stopped = (await this.status()).filter(({ problem }) => problem !== null);
    return stopped.map(({ name }) => `The read model "${name}" has stopped.`);
  }

  private async reachHead(projection: Projection, allowStale: boolean): Promise<void> {
    const head = allowStale ? "" : await this.store.head();
    const deadline = performance.now() + FRESHNESS_WAIT_MS;
    const bell = new Bell();
    const stopListening = this.projector.onProgress(bell.ring);
    try {
      while (!(await this.hasReached(projection, head))) {
        if (performance.now() > deadline) throw this.behind(projection);
        this.projector.hurry();
        await bell.wait(RECHECK_MS);
      }
    } finally {
      stopListening();
    }
  }

  private async hasReached({ name, version }: Projection, head: Position): Promise<boolean> {
    const progress = (await this.tables.progress()).get(name);
    return progress !== undefined && progress.version >= version && progress.position >= head;
  }

  private behind({ name }: Projection): PerdureError {
    const problem = this.projector.problems.get(name);
    const state = problem ? `has stopped: ${problem}` : "is behind the log.";
    return new PerdureError("UNAVAILABLE", `The read model "${name}" ${state} Try again, or pass allowStale: true.`);
  }
}
