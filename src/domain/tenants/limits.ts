import { z } from "zod";
import { badInput, describeIssues } from "../core/errors.ts";
import { sameJson } from "../core/json.ts";
import type { NewEvent } from "../log/event-type.ts";
import { eventType, noContent } from "../log/event-type.ts";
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
export type LimitsChange = { [Name in keyof TenantLimits]?: TenantLimits[Name] | null };

export const tenantEvents = {
  /** It holds all the limits that take the place of the config's. With no tenant, they are the defaults. */
  TenantLimitsSet: eventType(tenantLimitsSchema, noContent, {
    says: (_, who) => `${who} changed the limits of tenants.`,
  }),
};

export const limitsStream = (tenantRef: string | null): string => streamIn(tenantRef, `${STREAM_PREFIX}tenant-limits`);

export function changeLimits(
  before: TenantLimits,
  { spend = before.spend, concurrency = before.concurrency }: LimitsChange,
): NewEvent<typeof tenantEvents>[] {
  const parsed = tenantLimitsSchema.safeParse({
    ...(spend && { spend }),
    ...(typeof concurrency === "number" && { concurrency }),
  });
  if (!parsed.success) throw badInput(describeIssues(parsed.error).join("; "));
  return sameJson(parsed.data, before) ? [] : [{ type: "TenantLimitsSet", data: parsed.data, content: null }];
}

/** Each limit comes from the first of these that has it. */
export function firstOfEach(layers: (TenantLimits | undefined)[]): TenantLimits {
  return {
    spend: layers.find((layer) => layer?.spend)?.spend,
    concurrency: layers.find((layer) => layer?.concurrency)?.concurrency,
  };
}
