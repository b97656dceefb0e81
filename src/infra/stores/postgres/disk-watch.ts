import { statfs } from "node:fs/promises";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import type { Logger } from "../../../runtime/core/logger.ts";
import { pause } from "../../../runtime/core/notifier.ts";
import type { Teardown } from "../../core/teardown.ts";
import type { Database } from "./database.ts";

const RECHECK_MS = 2000;
/** Postgres stops altogether when it cannot make its next write-ahead file, which has this size. */
const FREE_MIN_BYTES = 16 * 1024 * 1024;
/**
 * On a full disk a small write can succeed between two that fail, so a success proves nothing. Work that was refused
 * is tried again well within this time.
 */
const REFUSAL_STANDS_MS = 10_000;

/**
 * A database that has no room still answers reads, so no other probe notices. Gives a function that says why it
 * cannot write, or null, and logs each change. `folder` is that of the embedded database, if it is in use.
 */
export function watchDisk(
  database: Database,
  folder: string | undefined,
  logger: Logger,
  teardown: Teardown,
): () => string | null {
  let isFull = false;
  let logged = false;
  const problem = () => {
    const { refusedWrite: refused } = database;
    const isRefusing = refused !== undefined && performance.now() - refused.at < REFUSAL_STANDS_MS;
    const found = isFull
      ? "The disk of the data folder is full."
      : isRefusing
        ? `Postgres cannot write: ${refused.message}.`
        : null;
    if (found && !logged) logger.error({ cause: found }, "Work waits until the database can write");
    if (!found && logged) logger.info({}, "The database has stopped refusing writes");
    logged = found !== null;
    return found;
  };

  const stopping = new AbortController();
  const watch = async () => {
    while (!stopping.signal.aborted) {
      const disk = folder === undefined ? undefined : await statfs(folder).catch(() => undefined);
      // Some network file systems report no size at all.
      isFull = disk !== undefined && disk.blocks > 0 && disk.bavail * disk.bsize < FREE_MIN_BYTES;
      problem();
      await pause(SYSTEM_CLOCK, RECHECK_MS, stopping.signal);
    }
  };
  void watch();
  teardown.add(() => stopping.abort());
  return problem;
}
