import type { Instant } from "../../domain/core/time.ts";
import type { Log } from "../../runtime/log/log.ts";
import type { MemoryFilter, MemoryReader } from "../../runtime/memory/ports.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import { entityMarker, lexerOf, scopeKey } from "./lexemes.ts";

export const MEMORIES = `${LIVE_SCHEMA}.memories`;

/** A reader's own scopes, then those whose procedures serve it. */
export function scopesOf({ tenantRef }: Log, { owners, subjectRef }: MemoryReader): { own: string[]; all: string[] } {
  const keys = (ref: string | null) => owners.map((owner) => scopeKey({ owner, subjectRef: ref }, tenantRef));
  return { own: keys(subjectRef), all: [...new Set([...keys(subjectRef), ...keys(null)])] };
}

/** SQL on the columns of `memories`. It adds its values to `values`. Without `byScope`, it keeps the planner off that index. */
export function filterSql(log: Log, filter: MemoryFilter, now: Instant, values: unknown[], byScope = true): string {
  const { own, all } = scopesOf(log, filter);
  const bind = (value: unknown) => `$${values.push(value)}`;
  const optional = (sql: string, value: unknown) => value !== undefined && sql.replace("?", () => bind(value));
  const { entity } = filter;
  const believed = () => {
    const at = bind(filter.at);
    return `stored_at <= ${at} and coalesce(ended_at, 'infinity') > ${at} and coalesce(expires_at, 'infinity') > ${bind(Math.min(filter.at, now))}`;
  };
  return [
    `scope ${byScope ? "" : "|| ''"} = any(${bind(all)}) and (scope || '' = any(${bind(own)}) or kind = 'PROCEDURE') and length > 0`,
    !filter.history && believed(),
    optional("kind = any(?)", filter.kinds),
    filter.kinds?.includes("EPISODE") === false && "kind <> 'EPISODE'",
    optional(
      "entities && ?",
      entity === undefined
        ? undefined
        : all.map((scope) => lexerOf(log.keyring.deployment, scope)(entityMarker(entity))),
    ),
    optional("importance >= ?", filter.minImportance),
    optional("occurred_at >= ?", filter.since),
    optional("occurred_at < ?", filter.until),
  ]
    .filter(Boolean)
    .join(" and ");
}
