import { ARCHIVE_STREAM } from "../../domain/archive/events.ts";
import type { Seal } from "../../domain/audit/seal.ts";
import type { Timestamp } from "../../domain/audit/timestamp.ts";
import { hasCode, messageOf } from "../../domain/core/errors.ts";
import { truncate } from "../../domain/core/text.ts";
import { CorruptLogError, type EventRef } from "../../domain/log/envelope.ts";
import { ArchiveUnavailableError } from "../log/archive-error.ts";
import type { Problem } from "../log/integrity.ts";

export interface Verified {
  events: number;
  /** The first problem of each stream, and that of each segment of the archive, up to `PROBLEMS_MAX`. */
  problems: Problem[];
  /** The latest valid seal that was found. */
  seal: Seal | null;
  unsealedEvents: number;
  /** For the log, the latest valid timestamp. For a task, the first that vouches for `seal`. */
  timestamp: Timestamp | null;
  /** How many checks have failed, with those that `problems` leaves out. */
  faults: number;
}

export const PROBLEMS_MAX = 100;

export const noFindings = (): Verified => ({
  events: 0,
  problems: [],
  seal: null,
  unsealedEvents: 0,
  timestamp: null,
  faults: 0,
});

export function note(findings: Verified, { ref: { stream, revision }, problem }: CorruptLogError): void {
  const { problems } = findings;
  findings.faults++;
  if (problems.length < PROBLEMS_MAX && !problems.some((each) => each.stream === stream))
    problems.push({ stream, revision, message: problem });
}

/** Runs one check, and adds any error to the findings. Only an outage is thrown on. */
export async function collecting<T>(findings: Verified, ref: EventRef, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (hasCode(error, "UNAVAILABLE")) throw error;
    note(
      findings,
      error instanceof CorruptLogError ? error : new CorruptLogError(ref, truncate(messageOf(error), 300)),
    );
    return undefined;
  }
}

/** A failure of the archive ends a check, and is its finding. Any other error is thrown on. */
export function noteArchiveFailure({ problems }: Verified, error: unknown): void {
  if (!(error instanceof ArchiveUnavailableError)) throw error;
  const message = `the check stopped early. ${error.message}`;
  problems.splice(PROBLEMS_MAX - 1, 1, { stream: ARCHIVE_STREAM, revision: null, message });
}
