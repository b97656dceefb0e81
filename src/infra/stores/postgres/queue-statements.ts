/**
 * A queue fills and empties faster than its statistics follow, and a join that is planned for one row is quadratic for
 * thousands. So these statements join no tables. Each test of a row is a probe of an index, or of a hash that is built
 * once. They run with `byIndex`, and begin with the same values: the worker, the time, and the tasks to leave out.
 */

const TENANT = "coalesce(q.tenant, '')";
const LIVE = "live as materialized (select id from perdure_ops.live_processes)";
/** The planner cannot count a JSON array, so it hashes one of any length. */
const LEFT_OUT = "select json_array_elements_text($3)";

/** A bare `in` would become a join. */
const isAmong = (value: string, query: string) => `(${value} in (${query})) is true`;
const isLive = (process: string) => isAmong(process, "table live");

/**
 * A claim shows in the queue only once it has been projected. Until then a reservation, which names the revision that was
 * seen, keeps other workers from racing for the same task.
 */
const STANDS = `r.expires_at > now() and ${isLive("r.worker")}`;

/** `$4` has the versions to leave out. */
const TAKEABLE = `
  q.due_at_ms <= $2 and q.task_id not in (${LEFT_OUT}) and q.agent_version not in (select unnest($4::text[]))
  and (q.owner is null or q.owner = $1 or q.owner not in (table live))
  and (select r.revision = q.revision and ${STANDS} from perdure_ops.reservations r where r.task_id = q.task_id) is not true`;

export const STORE_TURNS = `
  insert into perdure_ops.turns
  select * from (select tenant, nextval('perdure_ops.turn_numbers') from unnest($1::text[]) tenant) numbered order by tenant
  on conflict (tenant) do update set turn = excluded.turn`;

/**
 * Gives a row if a task may be waiting. It skips from each owner to the next in an index, so it reads no task that
 * sleeps or that another live worker holds, and it asks who is alive only if another worker holds a task.
 */
export function anyDueQuery(queue: string): string {
  const ownerAfter = (last: string) => `(select owner from ${queue} where owner > ${last} order by owner limit 1)`;
  return `
    with recursive ${LIVE},
    owners (id) as (select ${ownerAfter("''")} union all select ${ownerAfter("owners.id")} from owners where id is not null)
    select where (select due_at_ms from ${queue} where owner is null order by due_at_ms limit 1) <= $2 or exists (
      select from owners where case when id = $1 or id is not null and id not in (table live) then (
        select bool_or(due_at_ms <= $2 and task_id not in (${LEFT_OUT})) from ${queue} where owner = owners.id
      ) end
    )`;
}

/** It skips from each tenant to the next in an index, so its cost does not depend on how many tasks wait. */
export function waitingQuery(queue: string, positions: string): string {
  // Every index that begins with the tenant gives this order, so no choice of index makes a skip read more than a row.
  const tenantAfter = (last: string) => `(select ${TENANT} from ${queue} q where ${last} order by 1 limit 1)`;
  const earliest = `select due_at_ms from ${queue} q where ${TENANT} = tenants.tenant order by 1 limit 1`;
  return `
    with recursive ${LIVE},
    tenants (tenant) as (
      select ${tenantAfter("true")}
      union all select ${tenantAfter(`${TENANT} > tenants.tenant`)} from tenants where tenant is not null
    ),
    queued as materialized (select tenant from tenants where (${earliest}) <= $2),
    held_tasks as (
      select task_id, tenant from ${queue} where tenant is not null and owner <> $1 and ${isLive("owner")}
      union select id, (select tenant from ${queue} where task_id = id) from (${LEFT_OUT}) own (id)
      union select task_id, (select tenant from ${queue} q where q.task_id = r.task_id and q.revision = r.revision)
      from perdure_ops.reservations r where ${STANDS}
    ),
    held as materialized (
      select jsonb_object_agg(tenant, count) from (
        select tenant, count(*) from held_tasks group by tenant
      ) counts where tenant is not null
    )
    select tenant, first.lane,
      coalesce((select turn from perdure_ops.turns where tenant = queued.tenant), 0)::float8 as turn,
      coalesce(case when tenant <> '' then (table held) ->> tenant end, '0')::int as held
    from queued,
      lateral (select lane from ${queue} q where ${TENANT} = queued.tenant and ${TAKEABLE} order by lane, since_ms limit 1) first
    where ${isLive("$1")} and exists (select from ${positions} where name = 'queue' and log = $5)`;
}

/**
 * Takes the first task of each tenant, in the order given, then the second of each, and so on. A tenant with a limit has
 * the number of its last turn in `$7`, and gets nothing if another worker has served it since its room was counted.
 */
export function takeQuery(queue: string, byAge: boolean): string {
  const lane = byAge ? "" : "lane,";
  return `
    with ${LIVE},
    given as (select * from unnest($5::text[], $6::int[]) with ordinality given (tenant, room, number)),
    offered as (
      select given.*, own.*, row_number() over (partition by ${lane} given.tenant order by since_ms) as round
      from given, lateral (
        select task_id, owner, revision, lane, since_ms from ${queue} q
        where ${TENANT} = given.tenant and q.lane <= $9 and ${TAKEABLE}
        order by ${lane} since_ms limit given.room for update of q skip locked
      ) own
    ),
    chosen as (select *, row_number() over (order by ${lane} round, number) as rank from offered order by rank limit $8),
    served as (
      insert into perdure_ops.turns as last
      select * from (
        select tenant, nextval('perdure_ops.turn_numbers') from (select tenant from chosen group by tenant order by max(rank)) in_turn
      ) numbered order by tenant
      on conflict (tenant) do update set turn = excluded.turn
      where last.turn = coalesce(($7::bigint[])[array_position($5, last.tenant)], last.turn)
      returning tenant
    ),
    due as (select * from chosen where ${isAmong("tenant", "table served")}),
    reserved as (
      insert into perdure_ops.reservations select task_id, revision, $1, now() + interval '2 seconds' from due
      on conflict (task_id) do update set revision = excluded.revision, worker = excluded.worker, expires_at = excluded.expires_at
    )
    select task_id as "taskId", owner, revision, lane = 0 as urgent from due order by rank`;
}
