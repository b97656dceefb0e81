import { LRUCache } from "lru-cache";
import { principalAgent } from "../../domain/memory/helpers.ts";
import type { SpendCap, SpendWindow, Spent } from "../../domain/spend/caps.ts";
import { spentOn, windowOf } from "../../domain/spend/caps.ts";
import type { ReplyUsage } from "../../domain/task/model/events.ts";
import type { Instant } from "../../domain/time.ts";
import type { Patience } from "../async/outages.ts";
import { outlast } from "../async/outages.ts";
import type { Deployment } from "../deployment.ts";

/** Counters that all processes share. They are ahead of the log, which learns of a reply only with the next intent. */
export interface SpendCounters {
  /** Raises the counter to at least `floor`, and gives it. */
  read(window: SpendWindow, floor: Spent | undefined): Promise<Spent>;
  add(windows: SpendWindow[], spent: Spent): Promise<void>;
}

export type CapStanding = SpendCap & SpendWindow & { spent: number };

interface SpendParts {
  counters: SpendCounters;
  /** What the log shows for a window. It covers the time before a cap was set, and counters that were lost. */
  logged(window: SpendWindow): Promise<Spent>;
  deployment: () => Deployment;
  now: () => Instant;
}

const RESEED_MS = 30_000;

/**
 * A task's last call is counted before its next is allowed. So a cap is passed by at most the calls that are under way
 * when it is reached: one for each task.
 */
export class SpendGuard {
  private readonly seeded = new LRUCache<string, true>({ max: 10_000, ttl: RESEED_MS });

  constructor(private readonly parts: SpendParts) {}

  /** Of the caps on that agent, or of all caps. */
  standings(agent?: string): Promise<CapStanding[]> {
    return Promise.all(
      this.capsOn(agent).map(async (cap) => {
        const key = keyOf(cap);
        const floor = this.seeded.has(key) ? undefined : await this.parts.logged(cap);
        const spent = await this.parts.counters.read(cap, floor);
        if (floor) this.seeded.set(key, true);
        return { ...cap, spent: spent[cap.measure] };
      }),
    );
  }

  /** Of the caps that are spent, the one that lasts longest. */
  async reached(agent: string): Promise<CapStanding | undefined> {
    return (await this.standings(agent))
      .filter(({ spent, limit }) => spent >= limit)
      .sort((a, b) => b.until - a.until)[0];
  }

  async charge(agent: string, usage: ReplyUsage, patience: Patience): Promise<void> {
    const windows = [...new Map(this.capsOn(agent).map((cap) => [keyOf(cap), cap])).values()];
    if (windows.length > 0) await outlast(patience, () => this.parts.counters.add(windows, spentOn(usage)));
  }

  private capsOn(agent: string | undefined): (SpendCap & SpendWindow)[] {
    const { caps, timeZone } = this.parts.deployment().spend;
    return caps
      .filter((cap) => agent === undefined || cap.agent === null || cap.agent === principalAgent(agent))
      .map((cap) => ({ ...cap, ...windowOf(cap, this.parts.now(), timeZone) }));
  }
}

const keyOf = ({ agent, from, until }: SpendWindow) => `${agent ?? ""} ${from} ${until}`;
