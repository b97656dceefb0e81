import type { SegmentKind } from "../../domain/archive/events.ts";
import { trailEvents } from "../../domain/audit/events.ts";
import { bulkStream } from "../../domain/bulk/bulk-action.ts";
import type { Instant } from "../../domain/core/time.ts";
import { DAY_MS } from "../../domain/core/zone.ts";
import { decodeHeader } from "../../domain/log/envelope.ts";
import { blobStream, isForkStream, taskIdOf, taskStream } from "../../domain/log/streams.ts";
import { notificationEvents, notificationStream, statusAfter } from "../../domain/notifications/notification.ts";
import { isActive } from "../../domain/task/lifecycle.ts";
import { dueAt } from "../../domain/task/policy.ts";
import type { StoredEvent } from "../log/event-store.ts";
import { parentOf } from "../log/fork-streams.ts";
import type { Log } from "../log/log.ts";
import { advance, type Folded, forFolding } from "../task/folding.ts";
import type { Round } from "./round.ts";

/** A stream that begins with one of these is archived in the end. Any other is state that goes on being used. */
export const FIRST_EVENTS = [
  "TaskStarted",
  "TaskForked",
  "BlobChunkStored",
  "DeliveryReceived",
  "NotificationQueued",
  "BulkActionStarted",
  ...Object.keys(trailEvents),
];

const TRAIL = /\.audit-(\d{4}-\d\d-\d\d)$/;

/** A stream up to the event at which it was found to be at rest. */
export interface Resting {
  stream: string;
  kind: SegmentKind;
  /** Streams of one kind share a segment only if they agree in this too. */
  group: string;
  from: number;
  to: number;
  /** When the event at `to` was stored. */
  newestAt: Instant;
  /** Since when it has been at rest. */
  since: Instant;
}

export const timeOf = (stored: StoredEvent): Instant => Date.parse(decodeHeader(stored).at);

/** The stream as it is now, or undefined if something is still to happen in it. */
export async function restingOf(round: Round, stream: string): Promise<Resting | undefined> {
  const { log } = round;
  if (taskIdOf(stream) !== undefined) return restingTask(round, stream);
  const last = await log.last(stream);
  if (!last) return undefined;
  const resting = { stream, group: "", from: 0, to: last.revision, newestAt: timeOf(last), since: timeOf(last) };
  if (stream.startsWith(blobStream(""))) return { ...resting, kind: "blobs" };
  const day = TRAIL.exec(stream)?.[1];
  if (day) return { ...resting, kind: "records", since: Date.parse(day) + DAY_MS };
  const isWaiting = stream.startsWith(notificationStream(""))
    ? statusAfter(log.peek(notificationEvents, last)).dueAt !== null
    : last.type === "DeliveryReceived" || (stream.startsWith(bulkStream("")) && last.type !== "BulkActionEnded");
  return isWaiting ? undefined : { ...resting, kind: "records" };
}

/** It folds the stream itself, so that old tasks do not push live ones out of the process's cache. */
async function restingTask({ log, keepsHot }: Round, stream: string): Promise<Resting | undefined> {
  let [folded, last]: [Folded?, StoredEvent?] = [];
  for await (const page of log.pages(stream)) {
    for (const stored of page) folded = advance(log, folded, await forFolding(log, stored));
    last = page.at(-1);
  }
  if (!folded || !last) return undefined;
  const { task } = folded;
  if ((isActive(task.lifecycle) && !task.imported) || dueAt(task) !== null || (await keepsHot(task))) return undefined;
  const [to, newestAt] = [last.revision - (last.base ?? 0), timeOf(last)];
  return { stream, kind: "tasks", group: `${await depthOf(log, stream)}`, from: 0, to, newestAt, since: newestAt };
}

/** A segment outlives the forks of its tasks. If it held forks as deep as those, it could wait for a chain with no end. */
async function depthOf(log: Log, stream: string): Promise<number> {
  if (!isForkStream(stream)) return 0;
  return 1 + (await depthOf(log, taskStream(parentOf(decodeHeader(await log.storedAt({ stream, revision: 0 }))))));
}
