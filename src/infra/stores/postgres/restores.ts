import type { Sql } from "../../../runtime/core/sql.ts";

/**
 * Tells a database that was loaded from a dump. One row names the transaction and the table that it was written in,
 * and a copy of that row, by whatever program, is in others.
 */

const WRITE = (origin: string) => `
  insert into perdure_ops.bookmarks values ('origin', '', ${origin}, 0, now())
  on conflict (name) do update set position = excluded.position`;

/** Whether it has been restored since `noteOrigin`. */
export async function isRestored(sql: Sql): Promise<boolean> {
  const [row] = await sql.query<{ copied: boolean }>(
    "select position <> xmin::text || ' ' || tableoid::text as copied from perdure_ops.bookmarks where name = 'origin'",
  );
  if (!row) await noteOrigin(sql);
  return row?.copied ?? false;
}

export async function noteOrigin(sql: Sql): Promise<void> {
  await sql.query(WRITE("pg_current_xact_id()::xid::text || ' ' || 'perdure_ops.bookmarks'::regclass::oid::text"));
}

/** For a restore that the row cannot show: of the log alone, of the database's files, or of a dump that lacks the row. */
export const DECLARE_RESTORED = WRITE("''");
