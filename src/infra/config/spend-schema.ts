import { z } from "zod";
import type { SpendCap } from "../../domain/agent/spend-cap.ts";
import { count, section } from "../core/config-fields.ts";

const amountsSchema = section({ usd: z.number().positive().optional(), tokens: count.optional() });

export const spendFields = { day: amountsSchema.optional(), month: amountsSchema.optional() };

export function capsIn(agent: string | null, given: z.output<z.ZodObject<typeof spendFields>> | undefined): SpendCap[] {
  return (["day", "month"] as const).flatMap((period) =>
    (["usd", "tokens"] as const).flatMap((measure) => {
      const limit = given?.[period]?.[measure];
      return limit === undefined ? [] : [{ agent, period, measure, limit }];
    }),
  );
}
