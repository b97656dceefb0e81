import type { Clock } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";
import { type Deadline, retryWhileUnavailable } from "../core/retry.ts";
import { ArchiveUnavailableError } from "../log/archive-error.ts";

/**
 * Waits out outages for one run. While the hot stores are away no task can go on, but most need no archive. So a run that
 * waits for that gives up its place on the worker meanwhile.
 */
export class Outages {
  private waits = 0;

  constructor(
    private readonly taskId: string,
    private readonly deps: { clock: Clock; logger: Logger },
    private readonly noteStall: () => void,
  ) {}

  get waitsForArchive(): boolean {
    return this.waits > 0;
  }

  async waitOut<T>(deadline: Deadline, work: () => Promise<T>): Promise<T> {
    let isWaiting = false;
    const onFailure = (error: unknown) => {
      if (isWaiting || !(error instanceof ArchiveUnavailableError)) return;
      isWaiting = true;
      this.waits++;
      this.deps.logger.warn({ taskId: this.taskId, cause: error.message }, "A task waits for the archive");
      this.noteStall();
    };
    try {
      return await retryWhileUnavailable(this.deps.clock, deadline, work, onFailure);
    } finally {
      if (isWaiting) this.waits--;
    }
  }
}
