import type { Dimension } from "../../domain/log/dimensions.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { publicCallId } from "../../domain/task/call-ids.ts";
import type { CallStatus } from "../../domain/task/calls.ts";
import type { TaskKind } from "../../domain/task/fork.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import { auditFieldConditions } from "../audit-fields/fields.ts";
import { type Condition, equalities, oneOf, period } from "../engine/conditions.ts";
import { dayOf, type Group, grouped, SHARED_DIMENSIONS } from "../engine/groups.ts";
import { type Listing, listing } from "../engine/listing.ts";
import { hasKey } from "../engine/packs.ts";
import { cleanText, LIVE_SCHEMA } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { eventsProjection } from "../events/projection.ts";
import type { EventCriteria } from "../events/queries.ts";
import { allEventsWithText } from "../events/with-text.ts";
import { amongFound, confirmed, type Decider, TextSearch } from "../search/search.ts";
import { textIndex } from "../search/text-index.ts";
import { tasksProjection } from "../tasks/projection.ts";
import { CALL, ownIdIn, toolCallsProjection } from "./projection.ts";

export interface CallCriteria
  extends Omit<EventCriteria, "types" | "tasksOnly" | "billedOnly" | "livingOnly" | "stream"> {
  statuses?: readonly CallStatus[];
  approvedBy?: string;
  taskId?: string;
  kinds?: readonly TaskKind[];
}

/** `actor` is whoever started the call's task, and `text` is sought in the reply that asked for it and in its own events. */
function conditionsOf(criteria: CallCriteria): Condition[] {
  const { tool, agent, model, effect, approvedBy, auditFields, taskId } = criteria;
  return [
    ...equalities({
      tool,
      agent,
      model,
      effect,
      agent_version: criteria.agentVersion,
      subject_ref: criteria.subjectRef,
      started_by: criteria.actor,
    }),
    oneOf("status", criteria.statuses),
    ["kind = any(?)", criteria.kinds, hasKey("kind", criteria.kinds)],
    [
      "starts_with(id, ?)",
      taskId === undefined ? undefined : `${cleanText(taskId)}.`,
      `stream = '${taskStream("")}' || split_part(?, '.', 1)`,
    ],
    [
      "approved_by @> ?",
      approvedBy === undefined ? undefined : [cleanText(approvedBy)],
      hasKey("approved_by", approvedBy),
    ],
    ...auditFieldConditions(auditFields),
    ...period("requested_at", criteria.since, criteria.until),
  ];
}

/** An event's position, and the public id of its call. */
const KEYS_OF_EVENT = `array[events.place, substr(events.stream, ${taskStream("").length + 1}) || '.' || events.call]`;

const eventsWithText = (packs: string) => `${allEventsWithText({ packs, usedBy: `${KEYS_OF_EVENT} revision` })} events`;

const UNDONE_BY = `(select ${ownIdIn("undo")} from ${LIVE_SCHEMA}.tool_calls undo
  where undo.undoes = tool_calls.id and undo.status = 'SUCCEEDED' limit 1)`;

export async function listToolCalls(
  models: ReadModels,
  criteria: CallCriteria,
  allowStale: boolean,
): Promise<Listing<TaskCall>> {
  const { sql, log } = models;
  const needed = [
    toolCallsProjection,
    ...(log.scope?.user ? [tasksProjection] : []),
    ...(criteria.text === undefined ? [] : [eventsProjection, textIndex]),
  ];
  await Promise.all(needed.map((each) => models.ready(each, allowStale)));
  const item = `${CALL} || jsonb_build_object('undoneBy', ${UNDONE_BY})`;
  const conditions = conditionsOf(criteria);
  if (criteria.text === undefined) return listing(sql, toolCallsProjection, conditions, item);
  const search = new TextSearch(log, criteria.text);
  const [proposed, terms] = search.proposed;
  // One scan of the filters finds a call both by its own events and by the reply that asked for it. It is a hashed
  // subquery, where a join might repeat the scan for each call.
  const isProposed: Condition = [
    `(select bool_or(key in (select unnest(${KEYS_OF_EVENT}) from ${eventsWithText("true")} where ${proposed}))
      from unnest(array[id, left(place, -4)]) key)`,
    terms,
  ];
  const candidates = listing<TaskCall>(sql, toolCallsProjection, [...conditions, isProposed], item, {
    alsoReads: needed,
    atOnce: true,
  });
  return confirmed(candidates, callDecider(sql, search));
}

/** A call's sort key is the position of the event that asked for it, followed by its number. */
const requestOf = (sortKey: string) => sortKey.slice(0, -4);

function callDecider(sql: Sql, search: TextSearch): Decider<TaskCall> {
  const [proposed, terms] = search.proposed;
  return async (page) => {
    if (page.length === 0) return async () => false;
    const events = await sql.query<EventRef & { key: string }>(
      `select key, stream, revision from ${eventsWithText("stream = any($4)")}, unnest(${KEYS_OF_EVENT}) key
        where ${proposed.replaceAll("?", "$1")} and (key in (select unnest($2::text[]))) is true and place >= $3`,
      [
        terms,
        page.flatMap(({ sortKey, item }) => [requestOf(sortKey), publicCallId(item.taskId, item)]),
        page.map(({ sortKey }) => requestOf(sortKey)).sort()[0],
        [...new Set(page.map(({ item }) => taskStream(item.taskId)))],
      ],
    );
    const byKey = new Map<string, EventRef[]>();
    for (const { key, ...event } of events) byKey.set(key, [...(byKey.get(key) ?? []), event]);
    return async ({ sortKey, item }) => {
      for (const event of [requestOf(sortKey), publicCallId(item.taskId, item)].flatMap((key) => byKey.get(key) ?? []))
        if (await search.matches(event, item.index)) return true;
      return false;
    };
  };
}

export async function groupToolCalls(
  models: ReadModels,
  criteria: CallCriteria,
  by: readonly Dimension[],
  limit: number,
): Promise<Group[]> {
  const found = await listToolCalls(models, criteria, false);
  const conditions = criteria.text === undefined ? conditionsOf(criteria) : [await amongFound(found)];
  const columns = {
    ...SHARED_DIMENSIONS,
    // A refund and its undo must not count as two refunds that succeeded.
    TOOL: "case when undoes is null then tool else 'undo ' || tool end",
    STATUS: `case when id in (select undoes from ${LIVE_SCHEMA}.tool_calls where undoes is not null and status = 'SUCCEEDED') then 'UNDONE' else status end`,
    ACTOR: "started_by",
    DAY: dayOf("requested_at"),
  };
  return grouped(models, toolCallsProjection, conditions, { by, columns, limit });
}
