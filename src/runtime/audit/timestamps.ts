import { SEALS_STREAM, sealEvents } from "../../domain/audit/events.ts";
import { requireFollows, type Seal } from "../../domain/audit/seal.ts";
import {
  checkedTimestamp,
  SEALS_TO_TIMESTAMP_MAX,
  TIMESTAMPS_STREAM,
  type Timestamp,
  timestampEvents,
} from "../../domain/audit/timestamp.ts";
import { CorruptLogError, missingEvent } from "../../domain/log/envelope.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";
import { firstWhere } from "./scan.ts";

interface TimestampDeps {
  log: Log;
  deployment(): Deployment;
}

/** As it was stored, with no check. */
export async function timestampIn(log: Log, stored: StoredEvent): Promise<Timestamp> {
  const { data, content } = await log.open(timestampEvents, stored);
  return { ...data, token: content?.token ?? "" };
}

/** The event of the first timestamp that vouches for a seal, which is the seal's own or a later seal's. */
export function firstTimestampFrom(log: Log, seal: number): Promise<StoredEvent | undefined> {
  return firstWhere(log, TIMESTAMPS_STREAM, (stored) => log.peek(timestampEvents, stored).data.seal >= seal);
}

/** Checks a stored token against the seal that the log has now. */
export async function checkTimestamp({ log, deployment }: TimestampDeps, stored: StoredEvent): Promise<Timestamp> {
  const { seal: number, at, token } = await timestampIn(log, stored);
  const stamped = await log.find(SEALS_STREAM, number);
  if (!stamped)
    throw new CorruptLogError(
      { stream: SEALS_STREAM, revision: number },
      "the seal is missing, though it has a timestamp",
    );
  const checked = await checkedTimestamp(log.peek(sealEvents, stamped).data, token, deployment().audit.checkToken);
  if (checked.at !== at) throw new CorruptLogError(stored, `its token is dated ${checked.at}, and not ${at}`);
  return checked;
}

/** The first timestamp that vouches for a seal, with the seals that lead from that one to the one that is stamped. */
export async function pathToTimestamp(log: Log, from: Seal) {
  const stored = await firstTimestampFrom(log, from.number);
  const stamped = stored && log.peek(timestampEvents, stored).data.seal;
  if (!stored || stamped === undefined || stamped - from.number > SEALS_TO_TIMESTAMP_MAX) return undefined;
  const seals: Seal[] = [];
  for await (const page of log.pages(SEALS_STREAM, from.number + 1, stamped)) {
    for (const each of page) {
      const seal = log.peek(sealEvents, each).data;
      requireFollows(seals.at(-1) ?? from, seal);
      seals.push(seal);
    }
  }
  if (from.number + seals.length < stamped) throw missingEvent(SEALS_STREAM, from.number + seals.length + 1);
  return { seals, stored };
}
