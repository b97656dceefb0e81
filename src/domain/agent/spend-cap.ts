import { z } from "zod";
import { type Instant, isoTime } from "../core/time.ts";

export const capSchema = z.object({
  /** Null for a cap on all agents together. */
  agent: z.string().nullable(),
  period: z.enum(["day", "month"]),
  measure: z.enum(["usd", "tokens"]),
  limit: z.number(),
  /** Set for a cap on one tenant. */
  tenantRef: z.string().optional(),
});

export type SpendCap = z.infer<typeof capSchema>;

export function capText({ agent, tenantRef, period, measure, limit, until }: SpendCap & { until: Instant }): string {
  return `the cap of ${limit} ${measure} a ${period} on ${agent ?? (tenantRef ? "the tenant" : "all agents")} is spent until ${isoTime(until)}`;
}
