import type { SigningKey } from "../../domain/audit/seal.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { hasCode, messageOf, PerdureError } from "../../domain/core/errors.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Locks } from "../cluster/ports.ts";
import type { Logger } from "../core/logger.ts";
import { ArchiveUnavailableError } from "../log/archive-error.ts";
import type { Log } from "../log/log.ts";
import type { ArchiveLog } from "./archive-log.ts";
import type { ArchiveSettings, ArchiveWork, Directory, HotRemoval, Retention, SegmentFiles } from "./ports.ts";

export interface ArchiveDeps {
  /** The process's. */
  id: string;
  log: Log;
  /** The log over the hot store alone. */
  hotLog: Log;
  hot: HotRemoval;
  files: SegmentFiles;
  archiveLog: ArchiveLog;
  directory: Directory;
  work: ArchiveWork;
  signer: { current(): Promise<SigningKey>; all(): Promise<SigningKey[]> };
  /** Whether the owner is under a legal hold. It throws if damage may hide one. */
  isHeld(ownerRef: string): Promise<boolean>;
  /** Whether some feature will need a task that has ended. */
  keepsHot(task: Task): Promise<boolean>;
  locks: Locks;
  logger: Logger;
}

/** What a round has done. */
export interface Archived {
  streams: number;
  events: number;
  bytes: number;
  segments: number;
  disposedSegments: number;
  /** The streams and segments that were passed over because they could not be read. */
  skipped: number;
}

/** One turn of archiving and disposal, under the settings with which it began. */
export interface Round extends ArchiveDeps {
  settings: ArchiveSettings;
  retention: Retention;
  actor: Actor;
  signal: AbortSignal;
  done: Archived;
  /** Throws if the process is stopping, or has lost its turn. */
  goOn(): Promise<void>;
  /** Runs work on one stream or segment among many. Only an outage of the hot stores is thrown on. */
  unlessBad<T>(name: string, work: () => Promise<T>): Promise<T | undefined>;
}

const RENEW_TURN_MS = 10_000;

export function newRound(deps: ArchiveDeps, given: Pick<Round, "settings" | "retention" | "actor" | "signal">): Round {
  const { id, log, work, logger } = deps;
  const done = { streams: 0, events: 0, bytes: 0, segments: 0, disposedSegments: 0, skipped: 0 };
  let renewedAt = log.clock.elapsedMs();
  return {
    ...deps,
    ...given,
    done,
    async goOn() {
      if (given.signal.aborted) throw new PerdureError("UNAVAILABLE", "The server is shutting down.");
      if (log.clock.elapsedMs() - renewedAt < RENEW_TURN_MS) return;
      renewedAt = log.clock.elapsedMs();
      if (!(await work.takeTurn(id, given.settings.location)))
        throw new PerdureError("UNAVAILABLE", "Another process has taken over the archiving.");
    },
    unlessBad: (name, attempt) =>
      attempt().catch(async (error) => {
        if (hasCode(error, "UNAVAILABLE") && !(error instanceof ArchiveUnavailableError)) throw error;
        await log.report(error);
        logger.warn({ name, cause: messageOf(error) }, "The archive has passed over a stream or a segment");
        done.skipped++;
        return undefined;
      }),
  };
}
