import { PerdureError } from "../../../domain/core/errors.ts";
import type { Instant } from "../../../domain/core/time.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import type { Position } from "../../../runtime/log/event-store.ts";
import type { Cursor } from "../../../runtime/log/reactor.ts";

/** A position means nothing in another log, so after a move the time of the last step takes its place. */
const READ = `
  with moved as (
    update perdure_ops.bookmarks set log = $1, position = '', since_ms = extract(epoch from at) * 1000 - 60000
    where name = $2 and log <> $1 returning position, since_ms
  )
  select position, since_ms as since from moved
  union all select position, since_ms from perdure_ops.bookmarks where name = $2 and log = $1`;

export function postgresCursor(sql: Sql, logId: string, name: "reactions" | "seals"): Cursor {
  return {
    async read() {
      const [row] = await sql.query<{ position: Position; since: Instant }>(READ, [logId, name]);
      if (!row) throw new PerdureError("UNAVAILABLE", "Another process has just moved the cursor.");
      return row;
    },
    async write(position) {
      await sql.query(
        "update perdure_ops.bookmarks set position = $3, at = now() where name = $2 and log = $1 and position < $3",
        [logId, name, position],
      );
    },
  };
}

/** Makes every cursor start again from its time. In a log that has been restored, its position could lie past the end. */
export async function resetCursors(sql: Sql): Promise<void> {
  await sql.query("update perdure_ops.bookmarks set log = '' where log <> ''");
}
