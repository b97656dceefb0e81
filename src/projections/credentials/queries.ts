import type { EndedWaits } from "../../runtime/credentials/release.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";

const PAGE = 1000;

/** `stored` is the table that has a row for each credential. */
export function endedWaits(models: ReadModels, stored: string): EndedWaits {
  return () =>
    models.ifBuilt(
      `select distinct task_id as "taskId", wait.name from ${LIVE_SCHEMA}.credential_waits,
          jsonb_to_recordset(waits) wait (name text, model boolean, refused float8, holders text[]),
          array_replace(wait.holders, null, $1) refs
        where (
          select set_ms is distinct from wait.refused from ${stored}
            where name = wait.name and owner_ref = any(refs) and not (wait.model and by_end_user)
            order by array_position(refs, owner_ref) limit 1)
        limit ${PAGE}`,
      [models.log.keyring.deployment.ref],
    );
}
