import { PRIORITIES } from "../../../domain/task/events.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { DueTask, QueueRequest, WorkQueue } from "../../../runtime/worker/queue.ts";
import { anyDueQuery, STORE_TURNS, takeQuery, waitingQuery } from "./queue-statements.ts";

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

/** Takes due tasks from the read model `queue` in that schema, and reserves them. */
export function postgresWorkQueue(sql: Sql, schema: string, logId: string): WorkQueue {
  const queue = `${schema}.queue`;
  const anyDue = anyDueQuery(queue);
  const waiting = waitingQuery(queue, `${schema}.positions`);
  const [oldestFirst, byPriority] = [takeQuery(queue, true), takeQuery(queue, false)];

  /** The tenants whose tasks have skipped the queue, the latest last. They are stored only once anything waits. */
  const unstoredTurns = new Set<string>();

  /** Most polls find nothing, so the one after such a poll begins with a cheaper question. */
  let wasIdle = true;

  const query = <Row>(text: string, values: unknown[], name?: string) =>
    sql.query<Row>(text, values, { byIndex: true, name });

  async function waitingTenants(values: unknown[]): Promise<Waiting[]> {
    if (wasIdle && (await query(anyDue, values.slice(0, 3), `any due in ${queue}`)).length === 0) return [];
    const found = await query<Waiting>(waiting, [...values, logId]);
    wasIdle = found.length === 0;
    if (found.length === 0 || unstoredTurns.size === 0) return found;
    const tenants = [...unstoredTurns];
    unstoredTurns.clear();
    await sql.query(STORE_TURNS, [tenants]);
    return query(waiting, [...values, logId]);
  }

  async function takeUpTo(request: QueueRequest, limit: number, urgentOnly: boolean): Promise<DueTask[]> {
    if (limit === 0) return [];
    const { worker, now, exceptTasks, exceptVersions, concurrencyOf } = request;
    const values = [worker, now, JSON.stringify(exceptTasks), exceptVersions];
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
    return query(byAge ? oldestFirst : byPriority, [...values, ...columns, limit, urgentOnly ? 0 : PRIORITIES.length]);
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
