import { LRUCache } from "lru-cache";
import { hasCode, messageOf } from "../../domain/core/errors.ts";
import { type Clock, expiringAfter } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";

const COMPLAINT_MS = 60_000;

/** Pieces of a job that are under way. One that is slow or keeps failing holds up no other. */
export class RunningJobs {
  private readonly underWay = new Map<string, Promise<unknown>>();
  private readonly complained = new LRUCache<string, true>({
    max: 1000,
    ...expiringAfter(this.deps.clock, COMPLAINT_MS),
  });

  constructor(private readonly deps: { logger: Logger; clock: Clock }) {}

  get size(): number {
    return this.underWay.size;
  }

  /** Does nothing while an errand of that name is under way. Never throws: a later round tries again. */
  async run(name: string, work: () => Promise<unknown>): Promise<void> {
    if (this.underWay.has(name)) return;
    const done = work().catch((err) => {
      if (hasCode(err, "UNAVAILABLE") || this.complained.has(messageOf(err))) return;
      this.complained.set(messageOf(err), true);
      this.deps.logger.error({ job: name, err }, "A scheduled job failed");
    });
    this.underWay.set(name, done);
    await done;
    this.underWay.delete(name);
  }

  async settled(): Promise<void> {
    await Promise.all(this.underWay.values());
  }
}
