import type { TaskCriteria } from "../../domain/summary/task-summary.ts";
import type { BulkViews } from "../../runtime/bulk/bulk-actions.ts";
import { whereOf } from "../engine/conditions.ts";
import { type Listing, listing } from "../engine/listing.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { tasksProjection } from "../tasks/projection.ts";
import { taskConditions } from "../tasks/queries.ts";
import { bulkActionsProjection } from "./projection.ts";

export function bulkViews(models: ReadModels): BulkViews {
  return {
    async select(criteria, limit) {
      await models.reachHead(tasksProjection);
      const { where, values } = whereOf(taskConditions(criteria));
      const rows = await models.sql.query<{ id: string; revision: number }>(
        `select id, (summary -> 'revision')::int as revision from ${LIVE_SCHEMA}.tasks where ${where} order by place limit ${limit}`,
        values,
      );
      return rows.map(({ id, revision }) => [id, revision]);
    },
    unfinished: (limit) =>
      models.ifBuilt(
        `select id, tenant as "tenantRef" from ${LIVE_SCHEMA}.bulk_actions where not ended order by place limit ${limit}`,
      ),
  };
}

export async function listBulkActions(models: ReadModels, allowStale: boolean): Promise<Listing<string>> {
  await models.ready(bulkActionsProjection, allowStale);
  return listing(models.sql, bulkActionsProjection, [], "id");
}

export async function listTaskIds(models: ReadModels, criteria: TaskCriteria): Promise<Listing<string>> {
  await models.reachHead(tasksProjection);
  return listing(models.sql, tasksProjection, taskConditions(criteria), "id");
}
