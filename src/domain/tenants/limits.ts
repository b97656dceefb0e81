import { z } from "zod";
import { parseInput } from "../core/errors.ts";
import { sameJson } from "../core/json.ts";
import { eventType, type NewEvent, noContent } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";
import { streamIn } from "../log/tenant.ts";
import { spendLimitsSchema } from "../spend/caps.ts";

/** The entry in the config's `tenants` that every tenant falls back on. */
export const DEFAULT_TENANT = "default";

export const tenantLimitsSchema = z.object({
  spend: spendLimitsSchema.optional(),
  /** How many of the tenant's tasks may be held by workers at once, in all processes together. */
  concurrency: z.int().min(1).optional(),
});
export type TenantLimits = z.infer<typeof tenantLimitsSchema>;

/** A limit that is left out stays as it is, and null gives it back to the config. */
export type LimitsChange = Changed<TenantLimits>;
type Changed<T> = {
  [Name in keyof T]?: (NonNullable<T[Name]> extends object ? Changed<NonNullable<T[Name]>> : T[Name]) | null;
};

export const tenantEvents = {
  /** It holds all the limits that take the place of the config's. With no tenant, they are the defaults. */
  TenantLimitsSet: eventType(tenantLimitsSchema, noContent, {
    says: (_, who) => `${who} changed the limits of tenants.`,
    broadcast: true,
  }),
};

export const limitsStream = (tenantRef: string | null): string => streamIn(tenantRef, `${STREAM_PREFIX}tenant-limits`);

type Read = (limits: LimitsChange | undefined) => number | null | undefined;

/** Makes limits from a choice for each of the five. `choose` is given the way to read that one. */
function limitsBy(choose: (read: Read) => number | null | undefined): TenantLimits {
  const amounts = (period: "day" | "month") => {
    const cap = (measure: "usd" | "tokens") =>
      choose((limits) =>
        limits?.spend === null || limits?.spend?.[period] === null ? null : limits?.spend?.[period]?.[measure],
      ) ?? undefined;
    return { usd: cap("usd"), tokens: cap("tokens") };
  };
  return {
    spend: { day: amounts("day"), month: amounts("month") },
    concurrency: choose((limits) => limits?.concurrency) ?? undefined,
  };
}

export function changeLimits(before: TenantLimits, change: LimitsChange): NewEvent<typeof tenantEvents>[] {
  const after = parseInput(
    tenantLimitsSchema,
    limitsBy((read) => (read(change) === undefined ? read(before) : read(change))),
  );
  const isSame = sameJson(after, firstOfEach([before]));
  return isSame ? [] : [{ type: "TenantLimitsSet", data: after, content: null }];
}

/** Each limit comes from the first of these that has it. */
export function firstOfEach(layers: (TenantLimits | undefined)[]): TenantLimits {
  return limitsBy((read) => layers.map(read).find((limit) => limit !== undefined));
}
