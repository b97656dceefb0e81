import { LRUCache } from "lru-cache";
import type { SpendCap } from "../../domain/agent/spend-cap.ts";
import { isFree, type ReplyUsage } from "../../domain/agent/usage.ts";
import {
  capsIn,
  counterOf,
  type Payer,
  type SpendLimits,
  type SpendWindow,
  type Spent,
  windowOf,
} from "../../domain/spend/caps.ts";
import { payingAgent } from "../../domain/task/helpers.ts";
import { upTo } from "../core/cache-size.ts";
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

export type CapUsage = SpendCap & SpendWindow & { spent: number };

interface SpendDeps {
  counters: SpendCounters;
  /** The spending that the log shows for a window. It covers the time before a cap was set, and lost counters. */
  logged(window: SpendWindow): Promise<Spent>;
  limitsOf(tenantRef: string): Promise<{ spend?: SpendLimits | undefined }>;
  deployment: () => Deployment;
  clock: Clock;
}

const RESEED_MS = 30_000;

/**
 * Enforces spend caps. A model call is counted before its task's next is allowed and before its model slot is released,
 * so a cap is exceeded by at most the calls that are in flight when it is reached.
 */
export class SpendGuard {
  private readonly seeded = new LRUCache<string, true>({
    ...upTo(10_000),
    ...expiringAfter(this.deps.clock, RESEED_MS),
  });

  constructor(private readonly deps: SpendDeps) {}

  /** How much has been spent of each cap of the deployment and of its agents. */
  capUsage(): Promise<CapUsage[]> {
    return this.usageOf(this.deps.deployment().spend.caps);
  }

  /** How much a tenant has spent of each of its own caps. */
  async tenantUsage(tenantRef: string): Promise<CapUsage[]> {
    return this.usageOf(await this.tenantCaps(tenantRef));
  }

  private usageOf(caps: SpendCap[]): Promise<CapUsage[]> {
    return Promise.all(
      this.inWindows(caps).map(async (cap) => {
        const key = keyOf(cap);
        const floor = this.seeded.has(key) ? undefined : await this.deps.logged(cap);
        const spent = await this.deps.counters.read(cap, floor);
        if (floor) this.seeded.set(key, true);
        return { ...cap, spent: spent[cap.measure] };
      }),
    );
  }

  /** Of the caps that are spent, the one that lasts longest. */
  async reached(payer: Payer): Promise<CapUsage | undefined> {
    return (await this.usageOf(await this.capsOn(payer)))
      .filter(({ spent, limit }) => spent >= limit)
      .sort((a, b) => b.until - a.until)[0];
  }

  async limitsDollars(payer: Payer): Promise<boolean> {
    return (await this.capsOn(payer)).some(({ measure }) => measure === "usd");
  }

  /** Counts a call and returns the usage to log, which differs if a crashed worker had counted this call already. */
  async charge(payer: Payer, call: string, usage: ReplyUsage, deadline: Deadline): Promise<ReplyUsage> {
    if (isFree(usage)) return usage;
    return retryWhileUnavailable(this.deps.clock, deadline, async () => {
      const windows = new Map(this.inWindows(await this.capsOn(payer)).map((cap) => [keyOf(cap), cap]));
      return windows.size === 0 ? usage : this.deps.counters.add([...windows.values()], call, usage);
    });
  }

  private async capsOn({ agent, tenantRef }: Payer): Promise<SpendCap[]> {
    const shared = this.deps
      .deployment()
      .spend.caps.filter((cap) => cap.agent === null || cap.agent === payingAgent(agent));
    return tenantRef === null ? shared : [...shared, ...(await this.tenantCaps(tenantRef))];
  }

  private async tenantCaps(tenantRef: string): Promise<SpendCap[]> {
    return capsIn({ agent: null, tenantRef }, (await this.deps.limitsOf(tenantRef)).spend);
  }

  private inWindows(caps: SpendCap[]): (SpendCap & SpendWindow)[] {
    const { timeZone } = this.deps.deployment().spend;
    return caps.map((cap) => ({ ...cap, ...windowOf(cap, this.deps.clock.now(), timeZone) }));
  }
}

/** What a scope is given of the guard. The deployment's own figures would tell a tenant what the others spend. */
export type SpendCaps = Pick<SpendGuard, "capUsage" | "reached" | "limitsDollars" | "charge">;

export function spendCapsOf(guard: SpendGuard, tenantRef: string | null): SpendCaps {
  if (tenantRef === null) return guard;
  return {
    capUsage: () => guard.tenantUsage(tenantRef),
    reached: ({ agent }) => guard.reached({ agent, tenantRef }),
    limitsDollars: ({ agent }) => guard.limitsDollars({ agent, tenantRef }),
    charge: ({ agent }, ...call) => guard.charge({ agent, tenantRef }, ...call),
  };
}

const keyOf = (window: SpendWindow) => `${counterOf(window)} ${window.from} ${window.until}`;

declare module "../tools/deployment.ts" {
  interface Deployment {
    spend: { caps: SpendCap[]; timeZone: string };
  }
}
