import { PRIORITIES } from "../../../domain/task/events.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { DueTask, QueueRequest, WorkQueue } from "../../../runtime/worker/queue.ts";

/** A tenant that has a task to take. The data with no tenant is one more, under the empty name. */
interface Waiting {
  tenant: string;
  /** The priority of its most urgent task, where 0 is urgent. */
  lane: number;
  /** The number of its last turn. */
  turn: number;
  /** How many of its tasks workers hold, or are about to. */
  held: number;
}

const TENANT = "coalesce(q.tenant, '')";
const LIVE = "live as materialized (select id from perdure_ops.live_processes)";

/**
 * A claim shows in the queue only once it has been projected. Until then a reservation, which names the revision that was
 * seen, keeps other workers from racing for the same task.
 */
const RESERVED =
  "r.task_id = q.task_id and r.revision = q.revision and r.expires_at > now() and r.worker in (select id from live)";

/** Both statements begin with the same values: the worker, the time, and the tasks and versions to leave out. */
const TAKEABLE = `
  q.due_at_ms <= $2 and q.task_id <> all($3) and q.agent_version <> all($4)
  and (q.owner is null or q.owner = $1 or q.owner not in (select id from live))
  and not exists (select from perdure_ops.reservations r where ${RESERVED})`;

const STORE_TURNS = `
  insert into perdure_ops.turns
  select * from (select tenant, nextval('perdure_ops.turn_numbers') from unnest($1::text[]) tenant) numbered order by tenant
  on conflict (tenant) do update set turn = excluded.turn`;

/** It skips from each tenant to the next in an index, so its cost does not depend on how many tasks wait. */
function waitingQuery(queue: string, positions: string): string {
  const earliestAfter = (last: string) =>
    `select ${TENANT} as tenant, due_at_ms from ${queue} q where ${last} order by 1, 2 limit 1`;
  return `
    with recursive ${LIVE},
    queued as (
      (${earliestAfter("true")})
      union all select next.* from queued, lateral (${earliestAfter(`${TENANT} > queued.tenant`)}) next
    ),
    held as (
      select tenant, count(*)::int from (
        select task_id, tenant from ${queue} where tenant is not null and owner <> $1 and owner in (select id from live)
        union select task_id, tenant from ${queue} where task_id = any($3)
        union select q.task_id, tenant from perdure_ops.reservations r join ${queue} q on ${RESERVED}
      ) tasks group by tenant
    )
    select queued.tenant, first.lane, coalesce(turn, 0)::float8 as turn, coalesce(held.count, 0) as held
    from queued left join perdure_ops.turns using (tenant) left join held using (tenant),
      lateral (select lane from ${queue} q where ${TENANT} = queued.tenant and ${TAKEABLE} order by lane, since_ms limit 1) first
    where queued.due_at_ms <= $2 and $1 in (select id from live) and exists (select from ${positions} where name = 'queue' and log = $5)`;
}

/**
 * Takes the first task of each tenant, in the order given, then the second of each, and so on. A tenant with a limit has
 * the number of its last turn in `seen`, and gets nothing if another worker has served it since its room was counted.
 */
function takeQuery(queue: string, byAge: boolean): string {
  const lane = byAge ? "" : "lane,";
  return `
    with ${LIVE},
    given as (select * from unnest($5::text[], $6::int[], $7::bigint[]) with ordinality given (tenant, room, seen, number)),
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
      where last.turn = coalesce((select seen from given where given.tenant = last.tenant), last.turn)
      returning tenant
    ),
    due as (select * from chosen where tenant in (table served)),
    reserved as (
      insert into perdure_ops.reservations select task_id, revision, $1, now() + interval '2 seconds' from due
      on conflict (task_id) do update set revision = excluded.revision, worker = excluded.worker, expires_at = excluded.expires_at
    )
    select task_id as "taskId", owner, revision, lane = 0 as urgent from due order by rank`;
}

/** Takes due tasks from the read model `queue` in that schema, and reserves them. */
export function postgresWorkQueue(sql: Sql, schema: string, logId: string): WorkQueue {
  const queue = `${schema}.queue`;
  const waiting = waitingQuery(queue, `${schema}.positions`);
  const [oldestFirst, byPriority] = [takeQuery(queue, true), takeQuery(queue, false)];

  /** The tenants whose tasks have skipped the queue, the latest last. They are stored only once anything waits. */
  const unstoredTurns = new Set<string>();

  async function waitingTenants(values: unknown[]): Promise<Waiting[]> {
    const found = await sql.query<Waiting>(waiting, [...values, logId]);
    if (found.length === 0 || unstoredTurns.size === 0) return found;
    const tenants = [...unstoredTurns];
    unstoredTurns.clear();
    await sql.query(STORE_TURNS, [tenants]);
    return sql.query(waiting, [...values, logId]);
  }

  async function takeUpTo(request: QueueRequest, limit: number, urgentOnly: boolean): Promise<DueTask[]> {
    if (limit === 0) return [];
    const { worker, now, exceptTasks, exceptVersions, concurrencyOf } = request;
    const values = [worker, now, exceptTasks, exceptVersions];
    const byAge = request.byAge && !urgentOnly;
    const withRoom = async (each: Waiting) => {
      const most = each.tenant === "" ? undefined : await concurrencyOf(each.tenant);
      return {
        ...each,
        room: Math.min(limit, (most ?? Infinity) - each.held),
        seen: most === undefined ? null : each.turn,
      };
    };
    const tenants = (await Promise.all((await waitingTenants(values)).map(withRoom)))
      .filter(({ room, lane }) => room > 0 && (lane === 0 || !urgentOnly))
      .sort((a, b) => (byAge ? 0 : a.lane - b.lane) || a.turn - b.turn)
      .slice(0, limit);
    if (tenants.length === 0) return [];
    const columns = (["tenant", "room", "seen"] as const).map((column) => tenants.map((each) => each[column]));
    return sql.query(byAge ? oldestFirst : byPriority, [
      ...values,
      ...columns,
      limit,
      urgentOnly ? 0 : PRIORITIES.length,
    ]);
  }

  return {
    noteTurn(tenantRef) {
      unstoredTurns.delete(tenantRef ?? "");
      unstoredTurns.add(tenantRef ?? "");
    },
    async take(request) {
      const regular = await takeUpTo(request, request.limit, false);
      const mayHaveUrgent =
        regular.length === request.limit && (request.byAge || regular.every(({ urgent }) => urgent));
      return [...regular, ...(mayHaveUrgent ? await takeUpTo(request, request.urgentLimit, true) : [])];
    },
  };
}
