/** Binds the read models to a scope. With `runtime/log/binding.ts`, this is all that keeps scopes apart. */

import { isName } from "../../domain/log/streams.ts";
import type { Sql } from "../../runtime/core/sql.ts";
import type { Scope } from "../../runtime/log/scope.ts";
import { DAMAGE_TABLE } from "./damage.ts";
import { tablesOf } from "./packs.ts";
import { LIVE_SCHEMA, type Projection } from "./projection.ts";

const TABLE = new RegExp(`\\b${LIVE_SCHEMA}\\.(\\w+)`, "g");

/**
 * Gives each query, in the place of every read model that it names, only that table's rows in the scope. Postgres folds
 * the condition into the query's own, so it costs no more than if it had been written there.
 */
export function boundSql(sql: Sql, projections: readonly Projection[], scope: Scope): Sql {
  return {
    async query(text, values, options) {
      const names = new Set(Array.from(text.matchAll(TABLE), ([, name = ""]) => name));
      if (names.size === 0) return sql.query(text, values, options);
      const userRef = await scope.user?.ref();
      const tables = [...names].map((name) => {
        const projection = projections.find((each) => tablesOf(each).includes(name));
        if (name === "positions") return `${name} as not materialized (table ${LIVE_SCHEMA}.${name})`;
        // No row that an end user sees is ever packed.
        const isSeen = projection && (projection.name === name || !scope.user);
        const rows =
          name === DAMAGE_TABLE ? damageIn(scope, userRef) : isSeen ? rowsIn(scope, userRef, projection) : "false";
        return `${name} as not materialized (select * from ${LIVE_SCHEMA}.${name} where ${rows})`;
      });
      const [own = "", recursive = ""] = /^\s*with\s+(recursive\s+)?/.exec(text) ?? [];
      const rest = text.slice(own.length).replace(TABLE, "$1");
      return sql.query(`with ${recursive}${tables.join(", ")}${own ? "," : ""} ${rest}`, values, {
        slow: options?.slow,
      });
    },
  };
}

function rowsIn({ tenantRef, user }: Scope, userRef: string | undefined, { ofUser }: Projection): string {
  if (!user) return tenantRef === null ? "tenant is null" : `tenant = ${literal(tenantRef)}`;
  if (!ofUser || userRef === undefined) return "false";
  // A subject is in one tenant.
  return `subject_ref = ${literal(userRef)} and (${ofUser(`array[${user.agents.filter(isName).map(literal)}]::text[]`)})`;
}

/** A damaged stream whose owners are not known counts as no tenant's. */
function damageIn({ tenantRef, user }: Scope, userRef: string | undefined): string {
  const hasOwner = (start: string) =>
    `exists (select from unnest(subject_refs) ref where starts_with(ref, ${literal(start)}))`;
  if (user) return userRef === undefined ? "false" : hasOwner(userRef);
  return tenantRef === null ? `not ${hasOwner("t")}` : hasOwner(tenantRef);
}

function literal(name: string): string {
  if (!isName(name)) throw new Error("Only letters, digits, _ and - are written into SQL.");
  return `'${name}'`;
}
