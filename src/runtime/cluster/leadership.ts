import type { Logger } from "../core/logger.ts";
import type { Election, ProcessRole } from "./ports.ts";

export const CONTEST_MS = 250;

/** This process's standing in the election for one role. */
export class Leadership {
  leading = false;
  private contestAt = 0;

  constructor(
    private readonly role: ProcessRole,
    private readonly election: Election,
    private readonly logger: Logger,
  ) {}

  /** Asks at most every `CONTEST_MS`. A process that cannot ask does not lead. */
  async check(): Promise<boolean> {
    if (performance.now() >= this.contestAt) {
      this.become(await this.election.contest(this.role).catch(() => false));
      this.contestAt = performance.now() + CONTEST_MS;
    }
    return this.leading;
  }

  /** For a leader that cannot do its job: lets another process try, and stays out of the contest for a while. */
  async stepDown(forMs: number): Promise<void> {
    this.become(false);
    this.contestAt = performance.now() + forMs;
    await this.election.resign(this.role).catch(() => {});
  }

  private become(leading: boolean): void {
    if (leading !== this.leading) this.logger.info({ role: this.role }, leading ? "Took the lead" : "Lost the lead");
    this.leading = leading;
  }
}
