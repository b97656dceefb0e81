import type { Json } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { Dimension } from "../../domain/log/dimensions.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { auditFieldConditions } from "../audit-fields/fields.ts";
import { type Condition, equalities, period } from "../engine/conditions.ts";
import { dayOf, type Group, grouped, SHARED_DIMENSIONS } from "../engine/groups.ts";
import { type Listing, listing } from "../engine/listing.ts";
import { hasKey } from "../engine/packs.ts";
import { cleanText } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { amongFound, confirmed, TextSearch } from "../search/search.ts";
import { textIndex } from "../search/text-index.ts";
import { eventsProjection } from "./projection.ts";
import { EVENTS_WITH_TEXT, packedEventsWithText } from "./with-text.ts";

export interface EventCriteria {
  types?: readonly string[];
  /** Only those of tasks. */
  tasksOnly?: boolean;
  /** Only those that a model call or an embedding was billed by. */
  billedOnly?: boolean;
  /** Leaves out those of tenants that have been erased. */
  livingOnly?: boolean;
  stream?: string;
  /** An actor, or the person that one acted for. */
  actor?: string;
  agent?: string;
  agentVersion?: string;
  model?: string;
  tool?: string;
  effect?: string;
  subjectRef?: string;
  auditFields?: Json;
  text?: string;
  since?: Instant;
  until?: Instant;
}

function conditionsOf(criteria: EventCriteria): Condition[] {
  const { actor, auditFields } = criteria;
  return [
    ["type = any(?)", criteria.types?.map(cleanText), hasKey("type", criteria.types)],
    ["(tokens is not null) = ?", criteria.billedOnly || undefined],
    ["(tenant is null or tenant in (select ref from perdure_keys.subjects)) = ?", criteria.livingOnly || undefined],
    ["stream like ?", criteria.tasksOnly ? `${taskStream("")}%` : undefined],
    [
      actor?.startsWith("worker:") ? "actor = ?" : "(actor = ? and actor not like 'worker:%' or person = ?)",
      actor && cleanText(actor),
      hasKey("actor", actor),
    ],
    ["stream = ?", criteria.stream && cleanText(criteria.stream), "stream = ?"],
    ...equalities({
      agent: criteria.agent,
      agent_version: criteria.agentVersion,
      model: criteria.model,
      tool: criteria.tool,
      effect: criteria.effect,
      subject_ref: criteria.subjectRef,
    }),
    ...auditFieldConditions(auditFields),
    ...period("at", criteria.since, criteria.until),
  ];
}

const PLACE = "json_build_object('stream', stream, 'revision', revision)";
export const sourcesOf = ({ text }: EventCriteria) =>
  text === undefined ? [eventsProjection] : [eventsProjection, textIndex];

export function eventsMatching(
  { sql, log }: ReadModels,
  criteria: EventCriteria,
  ...more: Condition[]
): Listing<EventRef> {
  const conditions = [...conditionsOf(criteria), ...more];
  if (criteria.text === undefined) return listing(sql, eventsProjection, conditions, PLACE);
  const search = new TextSearch(log, criteria.text);
  const candidates = listing<EventRef>(sql, eventsProjection, [...conditions, search.proposed], PLACE, {
    from: EVENTS_WITH_TEXT,
    packed: packedEventsWithText,
    alsoReads: [textIndex],
  });
  return confirmed(
    candidates,
    async () =>
      ({ item }) =>
        search.matches(item),
  );
}

export async function listEvents(
  models: ReadModels,
  criteria: EventCriteria,
  allowStale: boolean,
): Promise<Listing<EventRef>> {
  await Promise.all(sourcesOf(criteria).map((each) => models.ready(each, allowStale)));
  return eventsMatching(models, criteria);
}

export async function groupEvents(
  models: ReadModels,
  criteria: EventCriteria,
  by: readonly Dimension[],
  limit: number,
): Promise<Group[]> {
  await Promise.all(sourcesOf(criteria).map((each) => models.reachHead(each)));
  const columns = { ...SHARED_DIMENSIONS, TYPE: "type", ACTOR: "coalesce(person, actor)", DAY: dayOf("at") };
  return grouped(
    models,
    eventsProjection,
    criteria.text === undefined ? conditionsOf(criteria) : [await amongFound(eventsMatching(models, criteria))],
    { by, columns, tokens: "sum(tokens)", usd: "sum(round(usd::numeric, 9))", limit },
  );
}
