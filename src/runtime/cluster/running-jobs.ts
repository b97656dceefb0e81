import { LRUCache } from "lru-cache";
import { hasCode, messageOf } from "../../domain/core/errors.ts";
import { type Clock, expiringAfter } from "../core/clock.ts";
import type { Logger } from "../core/logger.ts";

const LOG_AGAIN_AFTER_MS = 60_000;

/** Runs named jobs side by side, so that one which is slow or keeps failing holds up no other. */
export class RunningJobs {
  private readonly running = new Map<string, Promise<unknown>>();
  private readonly recentlyLogged = new LRUCache<string, true>({
    max: 1000,
    ...expiringAfter(this.deps.clock, LOG_AGAIN_AFTER_MS),
  });

  constructor(private readonly deps: { logger: Logger; clock: Clock }) {}

  get size(): number {
    return this.running.size;
  }

  /** Does nothing while a job of that name is running. It never throws, since a later round tries again. */
  async run(name: string, work: () => Promise<unknown>): Promise<void> {
    if (this.running.has(name)) return;
    const done = work().catch((err) => {
      if (hasCode(err, "UNAVAILABLE") || this.recentlyLogged.has(messageOf(err))) return;
      this.recentlyLogged.set(messageOf(err), true);
      this.deps.logger.error({ job: name, err }, "A scheduled job failed");
    });
    this.running.set(name, done);
    await done;
    this.running.delete(name);
  }

  async settled(): Promise<void> {
    await Promise.all(this.running.values());
  }
}
