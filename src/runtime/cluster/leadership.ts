import type { Clock } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";
import type { Election, ProcessRole } from "./ports.ts";

export const CONTEST_MS = 250;

/** Tracks whether this process is the leader for one role. */
export class Leadership {
  leading = false;
  private contestAt = 0;

  constructor(
    private readonly role: ProcessRole,
    private readonly election: Election,
    private readonly deps: { logger: Logger; clock: Clock },
  ) {}

  /** Asks at most every `CONTEST_MS`. A process that cannot ask is not the leader. */
  async check(): Promise<boolean> {
    if (this.deps.clock.elapsedMs() >= this.contestAt) {
      this.become(await this.election.contest(this.role).catch(() => false));
      this.contestAt = this.deps.clock.elapsedMs() + CONTEST_MS;
    }
    return this.leading;
  }

  /** For a leader that cannot do its job: lets another process try, and stays out of the election for a while. */
  async stepDown(forMs: number): Promise<void> {
    this.become(false);
    this.contestAt = this.deps.clock.elapsedMs() + forMs;
    await this.election.resign(this.role).catch(() => {});
  }

  private become(leading: boolean): void {
    if (leading !== this.leading)
      this.deps.logger.info({ role: this.role }, leading ? "Became the leader" : "No longer the leader");
    this.leading = leading;
  }
}
