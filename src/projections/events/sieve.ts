import type { JsonObject } from "../../domain/core/json.ts";
import { groupsOf } from "../../domain/core/lists.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { textsOf } from "../../domain/search/event-texts.ts";
import { hashOfTerm } from "../../domain/search/term-hashes.ts";
import { textQuery } from "../../domain/search/words.ts";
import type { Position } from "../../runtime/log/event-store.ts";
import type { Feed } from "../../runtime/log/feed.ts";
import { type FollowedSubject, nameTopic } from "../../runtime/log/followed-subject.ts";
import { PAGE_EVENTS } from "../../runtime/log/pages.ts";
import type { Scope } from "../../runtime/log/scope.ts";
import { auditFieldTokens, wantedTokens } from "../audit-fields/fields.ts";
import { allRows } from "../engine/packs.ts";
import { cleanText } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { isSearched, termHashesOf } from "../search/text-index.ts";
import { eventsProjection } from "./projection.ts";
import type { EventCriteria } from "./queries.ts";

/** A projector that has been away can advance by any number of events at once. */
const RANGE_EVENTS_MAX = 10_000;

const COLUMNS = ["agent", "agentVersion", "model", "tool", "effect"] as const;

/** The events of a range that agree in the columns with few values. */
type GroupRow = Record<(typeof COLUMNS)[number] | "tenant" | "person", string | null> & {
  type: string;
  actor: string;
  ofTask: boolean;
  earliest: number;
  latest: number;
  count: number;
  lastPlace: Position;
  owners: string[] | null;
  auditFields: JsonObject[] | null;
};

type Group = Omit<GroupRow, "owners" | "auditFields"> & { owners: Set<string>; auditTokens: Set<string> };

const EVENTS = allRows(eventsProjection, { packs: "place_max > $1 and place_min <= $2" });
const GROUPS = `
  select tenant, type, actor, person, agent, agent_version as "agentVersion", model, tool, effect,
    starts_with(stream, '${taskStream("")}') as "ofTask", count(*)::int as count, max(place) as "lastPlace",
    floor(extract(epoch from min(at)) * 1000)::float8 as earliest, ceil(extract(epoch from max(at)) * 1000)::float8 as latest,
    array_agg(distinct subject_ref collate "C") filter (where subject_ref is not null) as owners,
    jsonb_agg(audit_fields) filter (where audit_fields is not null) as "auditFields"
  from (select * from ${EVENTS} events where place > $1 and place <= $2 order by place limit ${RANGE_EVENTS_MAX}) range
  group by 1, 2, 3, 4, 5, 6, 7, 8, 9, 10`;

/** One subscriber's filter, in the form in which it is tested in memory. It throws if the criteria are not valid. */
export class Filter {
  /** The hashes of the text's terms, the longest first, since that is likely to be the rarest. */
  readonly terms: readonly number[];
  private readonly types: Set<string> | undefined;
  private readonly actor: string | undefined;
  private readonly columns: [(typeof COLUMNS)[number], string][];
  private readonly auditTokens: string[][];

  constructor(
    private readonly criteria: EventCriteria,
    readonly scope: Scope | undefined,
    readonly subject: FollowedSubject | undefined,
  ) {
    const terms = criteria.text === undefined ? [] : textQuery(criteria.text).terms;
    this.terms = terms.toSorted((a, b) => b.length - a.length).map(hashOfTerm);
    this.types = criteria.types && new Set(criteria.types.map(cleanText));
    this.actor = criteria.actor && cleanText(criteria.actor);
    this.columns = COLUMNS.flatMap((name) => (criteria[name] === undefined ? [] : [[name, cleanText(criteria[name])]]));
    this.auditTokens = wantedTokens(criteria.auditFields);
  }

  get awaitsSubject(): boolean {
    return this.subject !== undefined && this.subject.ref === undefined;
  }

  /** A condition that is not tested here only lets more groups through. */
  mayMatch(group: Group): boolean {
    const { tasksOnly, since = -Infinity, until = Infinity } = this.criteria;
    return (
      (this.types?.has(group.type) ?? true) &&
      (this.subject?.ref === undefined || group.owners.has(this.subject.ref)) &&
      (this.actor === undefined || this.actor === group.actor || this.actor === group.person) &&
      (group.ofTask || !tasksOnly) &&
      group.latest >= since &&
      group.earliest < until &&
      this.columns.every(([name, value]) => group[name] === value) &&
      this.auditTokens.every((some) => some.some((token) => group.auditTokens.has(token)))
    );
  }
}

/**
 * Finds the filters that may match an event of a range, with one query for all of them. It may pass a filter that matches
 * nothing, and never holds back one that matches. The subscriber's own query decides. `models` holds every scope.
 */
export class Sieve {
  constructor(
    private readonly models: ReadModels,
    private readonly feed: Pick<Feed, "readAll">,
  ) {}

  /** The answer holds up to `upTo`, which is before `reached` if the range is long. */
  async sift(
    filters: readonly Filter[],
    after: Position,
    reached: Position,
  ): Promise<{ upTo: Position; passed: Set<Filter> }> {
    const groups = (await this.models.sql.query<GroupRow>(GROUPS, [after, reached])).map(groupOf);
    const isCut = groups.reduce((sum, { count }) => sum + count, 0) === RANGE_EVENTS_MAX;
    const places = isCut ? groups.map(({ lastPlace }) => lastPlace) : [];
    const upTo = places.sort().at(-1) ?? reached;
    const names = filters.some((filter) => filter.awaitsSubject) ? await this.namesIn(groups) : undefined;
    const byTenant = groupsOf(groups, ({ tenant }) => tenant);
    const passed = new Set<Filter>();
    const searches: Search[] = [];
    for (const filter of filters) {
      // A subject's first event passes even if it does not match, so that the reference is learnt before any erasure.
      if (filter.awaitsSubject) {
        if (names?.has(filter.subject?.topic)) passed.add(filter);
        continue;
      }
      const inScope = filter.scope ? (byTenant.get(filter.scope.tenantRef) ?? []) : groups;
      const types = inScope.filter((group) => filter.mayMatch(group)).map(({ type }) => type);
      if (types.length === 0) continue;
      if (filter.terms.length === 0) passed.add(filter);
      else searches.push({ filter, types });
    }
    if (searches.length > 0) for await (const filter of this.search(searches, after, upTo)) passed.add(filter);
    return { upTo, passed };
  }

  private async namesIn(groups: Group[]): Promise<Set<string | undefined>> {
    const refs = new Set(groups.flatMap(({ owners }) => [...owners]));
    return new Set(await Promise.all([...refs].map((ref) => nameTopic(this.models.log, ref))));
  }

  /** Opens each event once, and gives the filters whose terms it has. */
  private async *search(searches: Search[], after: Position, upTo: Position): AsyncGenerator<Filter> {
    const { log } = this.models;
    const wantedTypes = new Set(searches.flatMap(({ types }) => types));
    const byFirstTerm = groupsOf(searches, ({ filter }) => filter.terms[0]);
    for (let position = after; position < upTo; ) {
      const page = await this.feed.readAll(position, PAGE_EVENTS);
      const searched = page.filter(
        (stored) => stored.position <= upTo && wantedTypes.has(stored.type) && isSearched(log, stored),
      );
      const open = await log.opener(searched);
      for (const stored of searched) {
        const event = await log.unlessDamaged(async () => open(stored));
        const terms = await termHashesOf(event ? textsOf(event) : []);
        for (const term of terms) {
          const found = byFirstTerm.get(term);
          if (!found) continue;
          for (const { filter, types } of found)
            if (types.includes(stored.type) && filter.terms.every((each) => terms.has(each))) yield filter;
        }
      }
      position = page.at(-1)?.position ?? upTo;
    }
  }
}

/** A filter with a text, and the types of the events that meet its other conditions. */
interface Search {
  filter: Filter;
  types: string[];
}

function groupOf({ owners, auditFields, ...columns }: GroupRow): Group {
  return { ...columns, owners: new Set(owners), auditTokens: new Set(auditFields?.flatMap(auditFieldTokens)) };
}
