import type { Sql } from "../../../runtime/core/sql.ts";
import type { CredentialStore } from "../../../runtime/credentials/ports.ts";
import { refuseIfErased } from "./keyring.ts";

export const CREDENTIALS_TABLE = "perdure_keys.credentials";

export function postgresCredentials(sql: Sql): CredentialStore {
  return {
    find: (ownerRefs, name) =>
      sql.query(
        `select owner_ref as "ownerRef", name, encrypted, set_ms as "setAt", by_end_user as "byEndUser"
          from ${CREDENTIALS_TABLE} where owner_ref = any($1) and name = $2`,
        [ownerRefs, name],
      ),
    list: (ownerRef) =>
      sql.query(`select name, set_ms as "setAt" from ${CREDENTIALS_TABLE} where owner_ref = $1 order by name`, [
        ownerRef,
      ]),
    async put({ ownerRef, name, encrypted, setAt, byEndUser }) {
      await sql
        .query(
          `insert into ${CREDENTIALS_TABLE} values ($1, $2, $3, $4, $5)
            on conflict (owner_ref, name) do update set encrypted = $3, set_ms = $4, by_end_user = $5`,
          [ownerRef, name, encrypted, setAt, byEndUser],
        )
        .catch(refuseIfErased);
    },
    async remove(ownerRef, name) {
      await sql.query(`delete from ${CREDENTIALS_TABLE} where owner_ref = $1 and name = $2`, [ownerRef, name]);
    },
  };
}
