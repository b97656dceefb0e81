import type { Limits } from "../runtime/limits.ts";
import { LimitError } from "./limits.ts";

/** A bucket for each actor, which holds one second of requests and is shared by HTTP and WebSocket. */
export class RateLimit {
  private readonly buckets = new Map<string, { left: number; at: number }>();

  constructor(private readonly limits: Limits) {}

  admit(actor: string): void {
    const rate = this.limits.requestsPerSecond;
    const now = performance.now();
    const bucket = this.buckets.get(actor) ?? { left: rate, at: now };
    const left = Math.min(rate, bucket.left + ((now - bucket.at) * rate) / 1000);
    if (left < 1) throw new LimitError("Too many requests from this actor", "requestsPerSecond", this.limits);
    this.buckets.set(actor, { left: left - 1, at: now });
  }
}
