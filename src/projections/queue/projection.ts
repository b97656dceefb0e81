import { taskStream } from "../../domain/log/streams.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import { PRIORITIES } from "../../domain/task/events.ts";
import { needsKey } from "../../domain/task/needs.ts";
import { dueAt } from "../../domain/task/policy.ts";
import { latestTasks } from "../../runtime/task/changes.ts";
import { OFTEN_UPDATED, type Projection, tenantIndex } from "../engine/projection.ts";

/** The topic that tells workers to look at the queue. */
export const QUEUE_HINT = "a task may be due";

/** Tasks that need a worker now or at a known time. One that only waits for people has no row. */
export const queueProjection: Projection = {
  name: "queue",
  group: "queue",
  version: 4,
  columns: {
    task_id: "text",
    revision: "int not null",
    agent_version: "text not null",
    /** The priority, from 0 for the most urgent. */
    lane: "smallint not null",
    due_at_ms: "bigint not null",
    since_ms: "bigint not null",
    owner: "text",
  },
  fixed: ["lane"],
  storage: OFTEN_UPDATED,
  streamOf: `'${taskStream("")}' || task_id`,
  indexes: [
    "((coalesce(tenant, '')), due_at_ms)",
    "((coalesce(tenant, '')), lane, since_ms)",
    `${tenantIndex()} and owner is not null`,
    "(due_at_ms) where owner is null",
    "(owner) where owner is not null",
  ],
  apply(changes) {
    const tasks = latestTasks(changes);
    const rows = tasks.map((task) => ({
      task_id: task.id,
      revision: task.revision,
      agent_version: needsKey(task),
      lane: PRIORITIES.indexOf(task.priority),
      due_at_ms: dueAt(task),
      // A running task's indexed columns stay the same, which makes the update at each step cheap.
      since_ms: task.claim.worker === null ? task.updatedAt : task.createdAt,
      owner: task.claim.worker,
    }));
    // A task that leaves its worker can also make room for another of its tenant.
    const isNews = tasks.some(
      (task) => task.claim.worker === null && (dueAt(task) !== null || tenantOf(task) !== null),
    );
    return {
      hint: isNews ? QUEUE_HINT : undefined,
      upsert: rows.filter((row) => row.due_at_ms !== null),
      remove: rows.filter((row) => row.due_at_ms === null).map((row) => row.task_id),
    };
  },
};
