import { z } from "zod";
import type { SpendCap } from "../agent/spend-cap.ts";
import type { ReplyUsage } from "../agent/usage.ts";
import type { Instant } from "../core/time.ts";
import { instantsAt, wallTime } from "../core/zone.ts";
import type { Owned } from "../log/owner.ts";
import { tenantOf } from "../log/tenant.ts";
export type Spent = Record<SpendCap["measure"], number>;

export interface SpendWindow {
  agent: string | null;
  tenantRef?: string | undefined;
  from: Instant;
  until: Instant;
}

/** The calendar day or month that a cap is counted over now. */
export function windowOf({ agent, tenantRef, period }: SpendCap, now: Instant, timeZone: string): SpendWindow {
  const wall = new Date(wallTime(now, timeZone));
  const [year, month, day] = [wall.getUTCFullYear(), wall.getUTCMonth(), wall.getUTCDate()];
  const start = (later: number) =>
    instantsAt(period === "day" ? Date.UTC(year, month, day + later) : Date.UTC(year, month + later), timeZone)[0];
  return { agent, ...(tenantRef && { tenantRef }), from: start(0), until: start(1) };
}

export function spentOn({ inputTokens, outputTokens, costUsd }: ReplyUsage): Spent {
  return { tokens: inputTokens + outputTokens, usd: costUsd ?? 0 };
}

/** Who pays for a call. */
export interface Payer {
  agent: string;
  tenantRef: string | null;
}

export const payerOfTask = (task: Owned & { agent: string }): Payer => ({
  agent: task.agent,
  tenantRef: tenantOf(task),
});

/** The name of the counter that a window's spending goes to. */
export const counterOf = ({ agent, tenantRef }: SpendWindow): string =>
  tenantRef ? `tenant:${tenantRef}` : (agent ?? "");

const amountsSchema = z.object({ usd: z.number().positive().optional(), tokens: z.int().min(1).optional() });
export const spendLimitsSchema = z.object({ day: amountsSchema.optional(), month: amountsSchema.optional() });
export type SpendLimits = z.infer<typeof spendLimitsSchema>;

export function capsIn(on: Pick<SpendCap, "agent" | "tenantRef">, given: SpendLimits | undefined): SpendCap[] {
  return (["day", "month"] as const).flatMap((period) =>
    (["usd", "tokens"] as const).flatMap((measure) => {
      const limit = given?.[period]?.[measure];
      return limit === undefined ? [] : [{ ...on, period, measure, limit }];
    }),
  );
}
