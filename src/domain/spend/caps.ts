import type { SpendCap } from "../agent/spend-cap.ts";
import type { ReplyUsage } from "../agent/usage.ts";
import type { Instant } from "../core/time.ts";
import { instantsAt, wallTime } from "../core/zone.ts";
export type Spent = Record<SpendCap["measure"], number>;

export interface SpendWindow {
  agent: string | null;
  from: Instant;
  until: Instant;
}

/** The calendar day or month that a cap is counted over now. */
export function windowOf({ agent, period }: SpendCap, now: Instant, timeZone: string): SpendWindow {
  const wall = new Date(wallTime(now, timeZone));
  const [year, month, day] = [wall.getUTCFullYear(), wall.getUTCMonth(), wall.getUTCDate()];
  const start = (later: number) =>
    instantsAt(period === "day" ? Date.UTC(year, month, day + later) : Date.UTC(year, month + later), timeZone)[0];
  return { agent, from: start(0), until: start(1) };
}

export function spentOn({ inputTokens, outputTokens, costUsd }: ReplyUsage): Spent {
  return { tokens: inputTokens + outputTokens, usd: costUsd ?? 0 };
}
