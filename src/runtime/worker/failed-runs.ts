import { LRUCache } from "lru-cache";
import { backoffMs, type Instant } from "../../domain/core/time.ts";
import { upTo } from "../core/cache-size.ts";
import type { Clock } from "../core/clock.ts";

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 300_000;

/**
 * Backs off the tasks whose runs throw. Three such runs pause a task, but one that still has duties, such as a child's
 * report to its parent, would be due again at once.
 */
export class FailedRuns {
  private readonly tasks = new LRUCache<string, { failures: number; retryAt: Instant }>(upTo(5000));

  constructor(private readonly clock: Clock) {}

  add(taskId: string): void {
    const earlier = this.tasks.get(taskId)?.failures ?? 0;
    const retryAt = this.clock.now() + backoffMs(earlier, FIRST_BACKOFF_MS, MAX_BACKOFF_MS);
    this.tasks.set(taskId, { failures: earlier + 1, retryAt });
  }

  clear(taskId: string): void {
    this.tasks.delete(taskId);
  }

  /** The tasks that must not be taken yet. */
  waiting(): string[] {
    const now = this.clock.now();
    return [...this.tasks.entries()].flatMap(([taskId, { retryAt }]) => (retryAt > now ? [taskId] : []));
  }
}
