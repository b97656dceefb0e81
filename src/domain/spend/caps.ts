import { z } from "zod";
import type { ReplyUsage } from "../agent/usage.ts";
import { type Instant, isoTime } from "../core/time.ts";
import { instantsAt, wallTime } from "../core/zone.ts";
import type { TaskEvent } from "../task/all-events.ts";

export const capSchema = z.object({
  /** Null for a cap on all agents together. */
  agent: z.string().nullable(),
  period: z.enum(["day", "month"]),
  measure: z.enum(["usd", "tokens"]),
  limit: z.number(),
});
export type SpendCap = z.infer<typeof capSchema>;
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

/** The model call that this event pays for, if any. Budgets, caps, statistics and metrics all count by this. */
export function billedIn(event: TaskEvent): { model: string; usage: ReplyUsage } | undefined {
  switch (event.type) {
    case "ModelReplied":
    case "SummaryWritten":
    case "ModelAbandoned":
      return event.data;
    case "ModelFailed":
      return event.data.usage && { model: event.data.model, usage: event.data.usage };
    default:
      return undefined;
  }
}

export function spentOn({ inputTokens, outputTokens, costUsd }: ReplyUsage): Spent {
  return { tokens: inputTokens + outputTokens, usd: costUsd ?? 0 };
}

export function capText({ agent, period, measure, limit, until }: SpendCap & { until: Instant }): string {
  return `the cap of ${limit} ${measure} a ${period} on ${agent ?? "all agents"} is spent until ${isoTime(until)}`;
}
