import type { Instant } from "../../domain/core/time.ts";
import { DAY_MS } from "../../domain/core/zone.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import { DEFAULT_IMPORTANCE } from "../../domain/memory/content.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import type { MemoryFilter, MemoryIndex } from "../../runtime/memory/ports.ts";
import type { Listing } from "../engine/listing.ts";
import { reachedByAll } from "../engine/listing.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import { ERASURE_WAIT_MS, type ReadModels } from "../engine/read-models.ts";
import { filterSql, MEMORIES } from "./filter.ts";
import { linksFrom, linksLeadingTo, memoryLinksProjection } from "./links.ts";
import { memoriesProjection, memoryUsesProjection } from "./projection.ts";
import { MemorySearch } from "./search.ts";

const UPKEEP_MAX = 10_000;
const WELL_USED = 3;
const USES = `${LIVE_SCHEMA}.memory_uses`;
const HOLDING = `${MEMORIES} m where owner = $1 and status = 'CURRENT' and length > 0`;

export function memoryIndex(models: ReadModels, clock: Clock): MemoryIndex {
  const { sql } = models;
  const searcher = new MemorySearch(sql, models.log, clock);
  const groups = async (key: string, condition: string, values: unknown[], least = 1) => {
    const text = `select (array_agg(id order by occurred_at, place))[:1000] as ids from ${HOLDING} and ${condition}
      group by scope ${key} having count(*) >= ${least} order by min(place) limit ${UPKEEP_MAX}`;
    return (await sql.query<{ ids: string[] }>(text, values)).map(({ ids }) => ids);
  };
  return {
    reachHead: () => models.reachHead(memoriesProjection),
    tenants: () => models.tenantsIn(memoriesProjection),
    async countAbout(subjectRef) {
      await models.reachHead(memoriesProjection, ERASURE_WAIT_MS);
      const [row] = await models.sql.query<{ count: number }>(
        `select count(*)::int from ${MEMORIES} where (subject_ref = $1 or tenant = $1) and status <> 'FORGOTTEN'`,
        [subjectRef],
      );
      return row?.count ?? 0;
    },
    async reachLinks() {
      await Promise.all([memoriesProjection, memoryLinksProjection].map((each) => models.reachHead(each)));
    },
    search: (query, filter, limit) => searcher.search(query, filter, limit),
    mostImportant(filter, limit) {
      const values: unknown[] = [limit];
      return models.ids(
        `select id from ${MEMORIES} where ${filterSql(models.log, filter, clock.now(), values)} order by importance desc, stored_at desc, id limit $1`,
        values,
      );
    },
    passing(ids, filter) {
      const values: unknown[] = [ids];
      const text = `select id from ${MEMORIES} where id = any($1) and ${filterSql(models.log, filter, clock.now(), values, false)}`;
      return models.ids(text, values);
    },
    ended: (ids) =>
      sql.query(
        `select id, status, kind, subject_ref as "subjectRef", ended_at as "endedAt" from ${MEMORIES} where id = any($1) and status <> 'CURRENT'`,
        [ids],
      ),
    unforgotten: (ids) =>
      models.ids(`select id from ${MEMORIES} where id = any($1) and status <> 'FORGOTTEN' order by place`, [ids]),
    copiesAmong: (ids, originals) =>
      models.ids(
        `select id from ${MEMORIES} where id = any($1) and gist in (select gist from ${MEMORIES} where id = any($2) and gist <> '') order by id`,
        [ids, originals],
      ),
    async leftByDamaged(subjectRef, since) {
      const streams = (await models.damaged.names()).map(({ stream }) => stream);
      if (streams.length === 0) return [];
      return models.ids(
        `select id from ${MEMORIES} where kind = 'EPISODE' and source = any($1) and subject_ref is not distinct from $2 and stored_at >= $3`,
        [streams.filter((stream) => taskIdOf(stream) !== undefined), subjectRef, since],
      );
    },
    linksFrom: (nodes, subjectRef) => linksFrom(models, nodes, subjectRef),
    linksLeadingTo: (nodes) => linksLeadingTo(models, nodes),
    lingeringKeys: () =>
      models.ids(
        `select k.id from ${MEMORIES} m join perdure_keys.items k on k.id = m.key_id where m.status = 'FORGOTTEN' limit 1000`,
      ),
    expired: ({ owner, now: at }) =>
      models.ids(`select id from ${HOLDING} and expires_at <= $2 limit ${UPKEEP_MAX}`, [owner, at]),
    duplicates: ({ owner }) => groups(", kind, gist", "expires_at is null", [owner], 2),
    async wellUsed({ owner, since }) {
      await models.reachHead(memoryUsesProjection);
      return models.ids(
        `select id from ${HOLDING} and importance < 1 and exists (select from ${USES} u where u.id = m.id and count >= ${WELL_USED} and last_at >= $2) limit ${UPKEEP_MAX}`,
        [owner, since],
      );
    },
    unstudied: ({ owner }) => groups("", "kind = 'EPISODE' and not studied", [owner]),
    unused: ({ owner, oldBefore }) =>
      groups(
        "",
        `kind = 'EPISODE' and importance <= ${DEFAULT_IMPORTANCE} and stored_at < $2 and not exists (select from ${USES} u where u.id = m.id and last_at >= $2)`,
        [owner, oldBefore],
      ),
  };
}

const AUDIT_FINDINGS = ["NEVER_RECALLED", "OVER_RECALLED", "STALE"] as const;
export type AuditFinding = (typeof AUDIT_FINDINGS)[number];

const OVER_RECALLED = { least: 10, timesTheMean: 5 };
const STALE_MS = 180 * DAY_MS;

export async function listMemories(
  models: ReadModels,
  filter: MemoryFilter,
  finding: AuditFinding | undefined,
  now: Instant,
): Promise<Listing<string>> {
  await Promise.all([memoriesProjection, memoryUsesProjection].map((each) => models.reachHead(each)));
  const found = {
    NEVER_RECALLED: `not exists (select from ${USES} u where u.id = m.id)`,
    // The profile is in every prompt by design.
    OVER_RECALLED: `kind in ('EPISODE', 'PROCEDURE') and (select count from ${USES} u where u.id = m.id) >= greatest(${OVER_RECALLED.least},
      ${OVER_RECALLED.timesTheMean} * (select avg(coalesce(count, 0)) from ${MEMORIES} peer left join ${USES} using (id) where peer.scope = m.scope and peer.kind = m.kind and peer.id <> m.id))`,
    STALE: `kind <> 'EPISODE' and occurred_at < ${Math.floor(now - STALE_MS)}`,
  };
  const from = (values: unknown[]) =>
    `from ${MEMORIES} m where ${filterSql(models.log, filter, now, values)} and ${finding ? found[finding] : "true"} and ${reachedByAll(memoriesProjection)}`;
  return {
    page(after, limit, newestFirst) {
      const values: unknown[] = [after, limit];
      const order = newestFirst ? "($1 = '' or place < $1) order by place desc" : "place > $1 order by place";
      return models.sql.query(`select place as "sortKey", id as item ${from(values)} and ${order} limit $2`, values);
    },
    async count() {
      const values: unknown[] = [];
      return (await models.sql.query<{ count: number }>(`select count(*)::int ${from(values)}`, values))[0]?.count ?? 0;
    },
  };
}

export async function usesOf(models: ReadModels, id: string): Promise<number> {
  return (await models.ifBuilt<{ count: number }>(`select count from ${USES} where id = $1`, [id]))[0]?.count ?? 0;
}
