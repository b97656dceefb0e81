import { isoTime } from "../../domain/core/time.ts";
import type { CalendarDay } from "../../domain/core/zone.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { TaskCriteria } from "../../domain/summary/task-summary.ts";
import { timestamp, whereOf } from "../engine/conditions.ts";
import { dayOf } from "../engine/groups.ts";
import { allRows, hasKey } from "../engine/packs.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { eventsProjection } from "../events/projection.ts";
import { tasksProjection } from "./projection.ts";
import { taskConditions } from "./queries.ts";

export interface Percentiles {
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
  memoryCostUsd: number | null;
  dryRunCostUsd: number | null;
  cacheHitRate: number | null;
  costUsd: Percentiles;
  seconds: Percentiles;
  failures: { cause: string; stage: string | null; tool: string | null; count: number }[];
}

const percentiles = (value: string) =>
  `json_build_object(${[50, 90, 99].map((n) => `'p${n}', percentile_disc(${n / 100}) within group (order by ${value}) filter (where status in ('COMPLETED', 'FAILED'))`)})`;

/** As `payingAgent`, in SQL. */
const PAYING_AGENT = "regexp_replace(t.agent, ':.*', '')";

/** Work on an agent's memory is booked to the version with which that agent last started a task. */
const PAYER = `${PAYING_AGENT} as agent, coalesce(case when t.kind = 'MEMORY' then (
    select summary ->> 'agentVersion' from ${LIVE_SCHEMA}.tasks
    where agent = ${PAYING_AGENT} and kind = 'REAL' and place < t.place order by place desc limit 1
  ) end, t.summary ->> 'agentVersion') as version`;

/** So is an embedding, or else to the agent's first version. It has none while the agent has started no task. */
const EMBEDDED_FOR = `coalesce(${["place < e.place order by place desc", "true order by place"].map(
  (which) =>
    `(select summary ->> 'agentVersion' from ${LIVE_SCHEMA}.tasks where agent = e.agent and kind = 'REAL' and ${which} limit 1)`,
)}, '')`;

/** Days are told apart by the instants at which they begin, since Postgres reads some names of zones differently. */
function dayIn(daily: boolean | readonly CalendarDay[], column: string): string {
  if (typeof daily === "boolean") return daily ? dayOf(column) : "''::text";
  const [names, starts] = [daily.map(({ day }) => day), daily.map(({ since }) => isoTime(since))];
  return `('{${names}}'::text[])[width_bucket(${column}, '{${starts}}'::timestamptz[])]`;
}

/**
 * One row for each version of an agent, and with `daily` for each day of it too. A task's own usage includes what its
 * children spent and what a fork inherits, so totals are summed over model calls instead, as spend caps are. Unless
 * the criteria name kinds, only real and observed tasks are counted, and the calls of every kind are paid for.
 */
export async function taskStatistics(
  models: ReadModels,
  { since, until, ...criteria }: TaskCriteria,
  daily: boolean | readonly CalendarDay[],
  limit: number,
): Promise<VersionStatistics[]> {
  await Promise.all([tasksProjection, eventsProjection].map((each) => models.reachHead(each)));
  const { kinds } = criteria;
  const agents = kinds ? criteria.agents : criteria.agents?.flatMap((agent) => [agent, `${agent}:memory`]);
  const { where, values } = whereOf(taskConditions({ ...criteria, agents }));
  const inPeriod = (column: string) => `${column} >= $${values.length + 1} and ${column} < $${values.length + 2}`;
  const day = (column: string) => `${dayIn(daily, column)} as day`;
  const packs = `time_max >= $${values.length + 1} and time_min < $${values.length + 2}`;
  const bills = allRows(eventsProjection, { packs, usedBy: "stream, at, type, usd, input_tokens, cached_tokens" });
  const embeddings = allRows(eventsProjection, {
    packs: `${packs} and ${hasKey("type", "EmbeddingBilled")}`,
    usedBy: "agent, at, type, usd",
  });
  // An embedding belongs to no task, so it passes no criterion but that of its agent.
  const hasEmbeddings = Object.entries(criteria).every(([name, value]) => name === "agents" || value === undefined);
  const count = (status: string) => `count(*) filter (where status = '${status}')`;
  return models.sql.query(
    `with matching as not materialized (
      select * from ${LIVE_SCHEMA}.tasks where ${where}
    ), chosen as (
      select agent, summary ->> 'agentVersion' as version, ${day("created_at")}, status, place, summary -> 'trouble' as trouble,
        (summary #>> '{usage,costUsd}')::float8 as usd, (summary #>> '{usage,activeMs}')::float8 / 1000 as seconds
      from matching where ${inPeriod("created_at")} ${kinds ? "" : "and kind in ('REAL', 'OBSERVED')"}
    ), counts as (
      select agent, version, day, min(place) as place, count(*) as tasks, ${count("COMPLETED")} as completed,
        ${count("FAILED")} as failed, ${count("CANCELLED")} as cancelled, count(*) filter (where trouble <> 'null') as troubled,
        ${percentiles("usd")} as usd, ${percentiles("seconds")} as seconds
      from chosen group by 1, 2, 3
    ), troubles as (
      select agent, version, day, array_agg(trouble || jsonb_build_object('count', count) order by count desc, trouble) as failures
      from (select agent, version, day, trouble, count(*) from chosen where trouble <> 'null' group by 1, 2, 3, 4) clusters group by 1, 2, 3
    ), billed as (
      select substr(stream, ${taskStream("").length + 1}) as id, ${day("at")}, sum(round(usd::numeric, 9)) as usd,
         sum(input_tokens) as input, sum(cached_tokens) as cached
      from ${bills} events where usd is not null and type <> 'EmbeddingBilled' and ${inPeriod("at")} group by stream, 2
    ), paid as (
      select ${kinds ? "t.agent, t.summary ->> 'agentVersion' as version" : PAYER}, day, t.place, t.kind,
         case when t.summary #>> '{usage,costUsd}' is not null then usd end as usd, input, cached
      from billed join matching t using (id)
      union all select agent, ${EMBEDDED_FOR}, ${day("at")}, place, 'MEMORY', round(usd::numeric, 9), null, null from ${embeddings} e
      where ${hasEmbeddings} and type = 'EmbeddingBilled' and usd > 0 and ${inPeriod("at")} and coalesce(agent = any($${values.length + 3}), true)
    ), costs as (
      select agent, version, day, min(place) as first_place, sum(usd) as total, sum(cached) / nullif(sum(input), 0) as hit_rate,
        sum(usd) filter (where kind = 'MEMORY') as memory, sum(usd) filter (where kind = 'REHEARSAL') as dry_runs
      from paid group by 1, 2, 3
    )
    select agent, version as "agentVersion", nullif(day, '') as day, coalesce(tasks, 0)::int as tasks,
      coalesce(completed, 0)::int as completed, coalesce(failed, 0)::int as failed, coalesce(cancelled, 0)::int as cancelled,
      completed::float8 / nullif(completed + troubled, 0) as "successRate",
      total::float8 as "totalCostUsd", memory::float8 as "memoryCostUsd", dry_runs::float8 as "dryRunCostUsd", hit_rate::float8 as "cacheHitRate",
      coalesce(usd, '{}') as "costUsd", coalesce(seconds, '{}') as seconds, coalesce(failures, '{}') as failures
    from counts left join troubles using (agent, version, day)
      full join costs using (agent, version, day)
     where tasks is not null or total is not null
    order by day, agent, coalesce(place, first_place) limit ${limit}`,
    [...values, timestamp(since) ?? "-infinity", timestamp(until) ?? "infinity", agents ?? null],
  );
}
