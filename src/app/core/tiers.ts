import { DOMAIN } from "../../domain/features.ts";
import { postgresDirectory } from "../../infra/stores/postgres/archive-directory.ts";
import type { Storage } from "../../infra/stores/storage.ts";
import { ArchiveLog } from "../../runtime/archive/archive-log.ts";
import { ColdStore } from "../../runtime/archive/cold-store.ts";
import type { ObjectStore } from "../../runtime/archive/ports.ts";
import { SegmentReader } from "../../runtime/archive/segment-reader.ts";
import { TieredStore } from "../../runtime/archive/tiered-store.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import { Log } from "../../runtime/log/log.ts";

/** Puts the archive behind the hot store. It reads nothing yet, so a server starts whatever state the archive is in. */
export function tiersOf(
  { database, store: hot, keyring }: Storage,
  objects: () => ObjectStore | undefined,
  clock: Clock,
) {
  const directory = postgresDirectory(database, hot.logId);
  const reader = new SegmentReader(objects, keyring.deployment);
  const hotLog = new Log(DOMAIN, hot, keyring, clock);
  const store = new TieredStore(hot, directory, new ColdStore(reader), clock);
  return { store, hot, hotLog, directory, reader, archiveLog: new ArchiveLog(hotLog, directory) };
}
