import { randomBytes } from "node:crypto";
import type { Segment } from "../../domain/archive/events.ts";
import { folderOf, manifestName } from "../../domain/archive/manifest.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { isoTime } from "../../domain/core/time.ts";
import { ArchiveUnavailableError } from "../log/archive-error.ts";
import { WrongRevisionError } from "../log/event-store.ts";
import { type Batch, Fingerprint } from "./batch.ts";
import type { ObjectStore } from "./ports.ts";
import type { Round } from "./round.ts";

const SEGMENTS_PROBED = 3;
const LOCK_MIN_MS = 60_000;

/** The object store, with failures that say what could not be done. */
export function explaining(objects: ObjectStore): ObjectStore {
  const failed = (what: string) => (cause: unknown) => {
    const problem = messageOf(cause).replace(/\.$/, "");
    throw new ArchiveUnavailableError(`Cannot ${what} the archive at ${objects.label}: ${problem}.`, { cause });
  };
  return {
    ...objects,
    get: (...args) => objects.get(...args).catch(failed("read")),
    put: (...args) => objects.put(...args).catch(failed("write to")),
    removeFolder: (folder) => objects.removeFolder(folder).catch(failed("delete from")),
  };
}

/** Writes a segment, reads it back, compares it and logs it. Undefined if another process has archived a stream first. */
export async function upload(round: Round, batch: Batch): Promise<Segment | undefined> {
  const { log, signer, work, settings, retention } = round;
  const now = log.clock.now();
  const newestAt = Math.max(...batch.streams.map((each) => each.newestAt));
  const keptUntil = Math.ceil((newestAt + (retention.keep?.ms ?? 0)) / 1000) * 1000;
  // A bucket refuses a lock that has ended by the time that it gets it.
  const lockUntil = settings.lock && keptUntil > now ? Math.max(keptUntil, now + LOCK_MIN_MS) : undefined;
  const name = { segment: `${isoTime(newestAt).slice(0, 10)}-${randomBytes(8).toString("hex")}`, logId: log.id };
  await work.beginUpload({ segment: name.segment, lockedUntil: lockUntil ?? null }, round.id);

  const writer = round.files.writer(settings.objects, { ...name, lockUntil });
  const original = new Fingerprint();
  for await (const event of batch.events(log)) {
    original.add(event);
    await writer.add(event);
  }
  const segment: Segment = {
    ...name,
    ...(await writer.end(await signer.current())),
    kind: batch.streams[0]?.kind ?? "tasks",
    streams: batch.streams.length,
    events: original.events,
    newestAt: isoTime(newestAt),
    lockedUntil: lockUntil === undefined ? null : isoTime(lockUntil),
  };

  const copy = new Fingerprint();
  const reader = round.files.reader(settings.objects);
  for await (const events of reader.whole(segment, await signer.all())) for (const event of events) copy.add(event);
  if (!copy.equals(original)) throw new Error(`Segment ${segment.segment} does not read back as it was written.`);
  return (await logSegment(round, segment, batch)) ? segment : undefined;
}

async function logSegment(round: Round, data: Segment, batch: Batch): Promise<boolean> {
  const { archiveLog, directory, work, actor } = round;
  const revision = await archiveLog.catchUp();
  const streams = batch.streams.map(({ stream }) => stream);
  const [archived, disposals] = [await directory.archivedUpTo(streams), await directory.disposalsOf(streams)];
  const isTaken = batch.streams.some(
    ({ stream, from, position }) =>
      (archived.get(stream) ?? -1) >= from || (disposals.get(stream)?.position ?? "") > position,
  );
  if (isTaken || !(await work.commitUpload(data.segment, revision + 1))) return false;
  return archiveLog.append(revision, actor, { type: "SegmentArchived", data, content: batch.contents() }).then(
    () => true,
    (error) => (error instanceof WrongRevisionError ? false : Promise.reject(error)),
  );
}

/** A folder that is not mounted, or a mistyped prefix, would take new segments and have nothing to delete. */
export async function requireSameArchive({ work, settings: { objects } }: Round): Promise<void> {
  const known = await work.latest(SEGMENTS_PROBED);
  for (const segment of known) if (await objects.get(manifestName(segment), { offset: 0, length: 1 })) return;
  if (known.length === 0) return;
  throw new ArchiveUnavailableError(
    `The archive at ${objects.label} lacks its latest segments, such as ${known[0]?.segment}. Check that archive.to is right, and that a folder is mounted.`,
  );
}

/** Deletes what was written and never logged. A locked object has to wait until its lock ends. */
export async function removeAbandoned({ id, log, work, settings }: Round): Promise<void> {
  for (const { segment, lockedUntil } of await work.abandonUploads(id)) {
    if (lockedUntil !== null && lockedUntil > log.clock.now()) continue;
    await settings.objects.removeFolder(folderOf({ logId: log.id, segment }));
    await work.endUpload(segment);
  }
}
