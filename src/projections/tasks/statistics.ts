import type { TaskCriteria } from "../../domain/task/summary.ts";
import { dayOf } from "../groups.ts";
import { whereOf } from "../listing.ts";
import { LIVE_SCHEMA } from "../projection.ts";
import type { ReadModels } from "../read-models.ts";
import { tasksProjection } from "./projection.ts";
import { taskConditions } from "./queries.ts";

interface Percentiles {
  p50: number | null;
  p90: number | null;
  p99: number | null;
}

export interface VersionStatistics {
  agent: string;
  agentVersion: string;
  day: string | null;
  tasks: number;
  completed: number;
  failed: number;
  cancelled: number;
  successRate: number | null;
  totalCostUsd: number | null;
  costUsd: Percentiles;
  seconds: Percentiles;
  failures: { cause: string; stage: string | null; tool: string | null; count: number }[];
}

const percentiles = (value: string) =>
  `json_build_object(${[50, 90, 99].map((n) => `'p${n}', percentile_disc(${n / 100}) within group (order by ${value}) filter (where status in ('COMPLETED', 'FAILED'))`)})`;

/** One row for each version of an agent, and with `daily` for each day of it too. */
export async function taskStatistics(
  models: ReadModels,
  criteria: TaskCriteria,
  daily: boolean,
  limit: number,
): Promise<VersionStatistics[]> {
  await models.reachHead(tasksProjection);
  const { where, values } = whereOf(taskConditions(criteria));
  const count = (status: string) => `count(*) filter (where status = '${status}')`;
  return models.sql.query(
    `with chosen as (
      select agent, summary ->> 'agentVersion' as version, ${daily ? dayOf("created_at") : "null"} as day, status, place, summary -> 'trouble' as trouble,
        (summary #>> '{usage,costUsd}')::float8 as usd, (summary #>> '{usage,activeMs}')::float8 / 1000 as seconds
      from ${LIVE_SCHEMA}.tasks where ${where}
    ), troubles as (
      select version, day, trouble || jsonb_build_object('count', count(*)) as cluster, count(*) from chosen where trouble <> 'null' group by version, day, trouble
    )
    select agent, version as "agentVersion", day, count(*)::int as tasks, ${count("COMPLETED")}::int as completed, ${count("FAILED")}::int as failed,
      ${count("CANCELLED")}::int as cancelled, ${count("COMPLETED")}::float8 / nullif(${count("COMPLETED")} + count(*) filter (where trouble <> 'null'), 0) as "successRate",
      sum(usd) as "totalCostUsd", ${percentiles("usd")} as "costUsd", ${percentiles("seconds")} as seconds,
      array(select cluster from troubles t where t.version = c.version and t.day is not distinct from c.day order by count desc limit 10) as failures
    from chosen c group by agent, version, day order by day, agent, min(place) limit ${limit}`,
    values,
  );
}
