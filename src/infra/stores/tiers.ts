import { DOMAIN } from "../../domain/features.ts";
import { ArchiveLog } from "../../runtime/archive/archive-log.ts";
import type { ObjectStore, SegmentFiles } from "../../runtime/archive/ports.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import { Log } from "../../runtime/log/log.ts";
import { ColdStore } from "./archive/cold-store.ts";
import { SegmentReader } from "./archive/segment-reader.ts";
import { SegmentWriter } from "./archive/segment-writer.ts";
import { TieredStore } from "./archive/tiered-store.ts";
import { postgresDirectory } from "./postgres/archive-directory.ts";
import type { Storage } from "./storage.ts";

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
  const files: SegmentFiles = {
    writer: (into, segment) => new SegmentWriter(into, keyring.deployment, segment),
    reader: (from) => new SegmentReader(() => from, keyring.deployment),
  };
  return { store, hot, hotLog, directory, files, archiveLog: new ArchiveLog(hotLog, directory) };
}
