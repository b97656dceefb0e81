import { LRUCache } from "lru-cache";
import type { SpendCap } from "../../domain/agent/spend-cap.ts";
import { isFree, type ReplyUsage } from "../../domain/agent/usage.ts";
import { type SpendWindow, type Spent, windowOf } from "../../domain/spend/caps.ts";
import { payingAgent } from "../../domain/task/helpers.ts";
import { type Clock, expiringAfter } from "../core/clock.ts";
import { type Deadline, retryWhileUnavailable } from "../core/retry.ts";
import type { Deployment } from "../tools/deployment.ts";

/** Counters that all processes share. They are ahead of the log, which learns of a reply only with the next intent. */
export interface SpendCounters {
  /** Raises the counter to at least `floor`, and gives it. */
  read(window: SpendWindow, floor: Spent | undefined): Promise<Spent>;
  /** Counts a call once, however often it is given. Gives the usage that it was counted with. */
  add(windows: SpendWindow[], call: string, usage: ReplyUsage): Promise<ReplyUsage>;
}

type CapUsage = SpendCap & SpendWindow & { spent: number };

interface SpendDeps {
  counters: SpendCounters;
  /** The spending that the log shows for a window. It covers the time before a cap was set, and lost counters. */
  logged(window: SpendWindow): Promise<Spent>;
  deployment: () => Deployment;
  clock: Clock;
}

const RESEED_MS = 30_000;

/**
 * Enforces spend caps. A model call is counted before its task's next is allowed and before its model slot is released,
 * so a cap is exceeded by at most the calls that are in flight when it is reached.
 */
export class SpendGuard {
  private readonly seeded = new LRUCache<string, true>({ max: 10_000, ...expiringAfter(this.deps.clock, RESEED_MS) });

  constructor(private readonly deps: SpendDeps) {}

  /** How much has been spent of each cap on that agent, or of all caps. */
  capUsage(agent?: string): Promise<CapUsage[]> {
    return Promise.all(
      this.capsOn(agent).map(async (cap) => {
        const key = keyOf(cap);
        const floor = this.seeded.has(key) ? undefined : await this.deps.logged(cap);
        const spent = await this.deps.counters.read(cap, floor);
        if (floor) this.seeded.set(key, true);
        return { ...cap, spent: spent[cap.measure] };
      }),
    );
  }

  /** Of the caps that are spent, the one that lasts longest. */
  async reached(agent: string): Promise<CapUsage | undefined> {
    return (await this.capUsage(agent))
      .filter(({ spent, limit }) => spent >= limit)
      .sort((a, b) => b.until - a.until)[0];
  }

  limitsDollars(agent: string): boolean {
    return this.capsOn(agent).some(({ measure }) => measure === "usd");
  }

  /** Counts a call and returns the usage to log, which differs if a crashed worker had counted this call already. */
  async charge(agent: string, call: string, usage: ReplyUsage, deadline: Deadline): Promise<ReplyUsage> {
    const windows = [...new Map(this.capsOn(agent).map((cap) => [keyOf(cap), cap])).values()];
    if (windows.length === 0 || isFree(usage)) return usage;
    return retryWhileUnavailable(this.deps.clock, deadline, () => this.deps.counters.add(windows, call, usage));
  }

  private capsOn(agent: string | undefined): (SpendCap & SpendWindow)[] {
    const { caps, timeZone } = this.deps.deployment().spend;
    return caps
      .filter((cap) => agent === undefined || cap.agent === null || cap.agent === payingAgent(agent))
      .map((cap) => ({ ...cap, ...windowOf(cap, this.deps.clock.now(), timeZone) }));
  }
}

const keyOf = ({ agent, from, until }: SpendWindow) => `${agent ?? ""} ${from} ${until}`;

declare module "../tools/deployment.ts" {
  interface Deployment {
    spend: { caps: SpendCap[]; timeZone: string };
  }
}
