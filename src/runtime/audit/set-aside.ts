import { ARCHIVE_STREAM } from "../../domain/archive/events.ts";
import { SEALS_STREAM } from "../../domain/audit/events.ts";
import { UnknownEventError } from "../../domain/log/event-type.ts";
import { ArchiveUnavailableError } from "../log/archive-error.ts";
import { type Damage, inspectStream } from "../log/damage.ts";
import type { Problem } from "../log/integrity.ts";
import type { Log } from "../log/log.ts";
import { PROBLEMS_MAX } from "./findings.ts";

/** Marks a stream in which verification has found a problem as damaged, if it cannot be read. */
export async function setAsideIfUnreadable(log: Log, { stream, revision }: Problem): Promise<void> {
  // A seal that is missing from the log may only mean that the caller gave the wrong anchor.
  if (stream === null || revision === null || stream === SEALS_STREAM) return;
  // A segment's problem names the archive's stream, which is whole.
  if (stream === ARCHIVE_STREAM) return;
  const found = await inspectStream(log, { stream, revision }).catch((error) =>
    error instanceof UnknownEventError || error instanceof ArchiveUnavailableError ? [] : Promise.reject(error),
  );
  await log.onDamage(found);
}

/** Sets aside what cannot be read, and adds the streams that are set aside for a reason that the check did not meet. */
export async function reconcileWithSetAside(log: Log, problems: Problem[], damaged: () => Promise<Damage[]>) {
  for (const problem of problems) await setAsideIfUnreadable(log, problem);
  for (const { stream, revision, problem } of await damaged()) {
    if (problems.length < PROBLEMS_MAX && !problems.some((each) => each.stream === stream))
      problems.push({
        stream,
        revision,
        message: `${problem}. The stream is set aside until a rebuild finds it whole`,
      });
  }
}
