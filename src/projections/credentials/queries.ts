import type { CredentialWaits } from "../../runtime/credentials/release.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";

const PAGE = 1000;

/** `stored` is the table that has an `owner_ref`, a `name` and a `set_ms` for each credential. */
export function credentialWaits(models: ReadModels, stored: string): CredentialWaits {
  return {
    over: (unlisted) =>
      models.ifBuilt(
        `select distinct task_id as "taskId", wait.name from ${LIVE_SCHEMA}.credential_waits,
            jsonb_to_recordset(waits) wait (name text, listing boolean, refused float8, holders text[]),
            array_replace(wait.holders, null, $2) refs
          where (wait.listing and agent <> all($1)) or (
            select set_ms is distinct from wait.refused from ${stored} where name = wait.name and owner_ref = any(refs)
              order by array_position(refs, owner_ref) limit 1)
          limit ${PAGE}`,
        [unlisted, models.log.keyring.deployment.ref],
      ),
    async queued(agent) {
      const rows = await models.ifBuilt<{ id: string; subjectRef: string | null; keyRef: string | null }>(
        `select id, subject_ref as "subjectRef", key_ref as "keyRef" from ${LIVE_SCHEMA}.tasks
          where status = 'QUEUED' and agent = $1 and kind = 'REAL' order by place desc limit ${PAGE}`,
        [agent],
      );
      return rows.map((row) => ({ ...row, keyRef: row.keyRef ?? undefined }));
    },
  };
}
