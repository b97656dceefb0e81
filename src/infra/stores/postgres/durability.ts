import type { Logger } from "../../../runtime/core/logger.ts";
import type { Sql } from "../../../runtime/core/sql.ts";

/**
 * A commit waits for the disk whatever the database's default is, and a setting that also waits for replicas stays.
 * It is set even where it is on, so that a later change of the default does not reach an open connection.
 */
export const DURABLE_COMMITS = {
  synchronous_commit: "coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on')",
};

/** `fsync` belongs to the whole server, and no connection can turn it on. */
export async function warnWithoutFsync(sql: Sql, logger: Logger): Promise<void> {
  const [setting] = await sql.query<{ fsync: string }>("show fsync");
  if (setting?.fsync === "off")
    logger.warn({}, "Postgres has fsync off, so a crash of its machine can lose or corrupt what is stored");
}
