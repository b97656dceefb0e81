import { RateLimiterMemory } from "rate-limiter-flexible";
import { LimitError, type Limits } from "../../runtime/core/limits.ts";

/** Counts an actor's request, over HTTP or WebSocket, and rejects once it has made too many in this second. */
export type RateLimit = (actor: string) => Promise<unknown>;

export function rateLimit(limits: Limits): RateLimit {
  const limiter = new RateLimiterMemory({ points: limits.requestsPerSecond, duration: 1 });
  return (actor) =>
    limiter.consume(actor).catch(() => {
      throw new LimitError("Too many requests from this actor", "requestsPerSecond", limits);
    });
}
