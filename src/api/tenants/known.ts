import { notFound } from "../../domain/core/errors.ts";
import type { Tenants } from "../../runtime/tenants/tenants.ts";
import type { Context } from "../core/context.ts";

declare module "../core/services.ts" {
  interface WholeLog {
    tenants: Tenants;
  }
}

/**
 * For a token that has no tenant. Any name makes a tenant, so this keeps a slip of the hand from passing for an empty
 * one.
 */
export async function requireTenant({ wholeLog }: Context, name: string): Promise<void> {
  if (!(await wholeLog.tenants.list()).some((each) => each.name === name)) throw notFound("tenant", name);
}
