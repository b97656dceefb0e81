import {
  Args,
  ArgsType,
  Ctx,
  FieldResolver,
  Float,
  InputType,
  Int,
  Mutation,
  ObjectType,
  Query,
  Resolver,
  Root,
} from "type-graphql";
import { PerdureError } from "../../domain/core/errors.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import type { TenantLimits } from "../../domain/tenants/limits.ts";
import { tenantOfEvent } from "../../runtime/log/codec.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import type { Tenant } from "../../runtime/tenants/tenants.ts";
import { connectionType, indexConnection, TwoWayArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { EventType } from "../events/types.ts";
import { SpendCapType } from "../spend/resolver.ts";
import { TaskType } from "../tasks/types.ts";

declare module "../core/services.ts" {
  interface Services {
    tenantLimits(): Promise<TenantLimits>;
  }
}

@ObjectType("Tenant", { description: "A customer whose data is kept apart from that of all others." })
class TenantType {
  @NonNull(() => String, "The tenant's name, as its tokens have it.") name!: string;
}

const TenantConnection = connectionType("Tenant", () => TenantType, { counted: true });

@InputType({ description: "The most that may be spent in one period." })
class AmountsInput {
  @Nullable(() => Float, "The most cost, in US dollars.") usd?: number | null;
  @Nullable(() => Float, "The most input and output tokens together.") tokens?: number | null;
}

@InputType({ description: "Changes to a tenant's spend caps." })
class SpendInput {
  @Nullable(() => AmountsInput, "The caps for each day.") day?: AmountsInput | null;
  @Nullable(() => AmountsInput, "The caps for each month.") month?: AmountsInput | null;
}

@ArgsType()
class LimitsArgs {
  @NonNull(() => String, "The tenant, or `default` for all that have no such limit of their own.") tenant!: string;
  @Nullable(() => SpendInput, "Its spend caps, each of which is a limit of its own.") spend?: SpendInput | null;
  @Nullable(() => Int, "How many of its tasks may run at once, in all processes together.") concurrency?: number | null;
}

async function tenantOfContext({ services: { log } }: Context): Promise<Tenant> {
  const [ref, name] = [log.tenantRef, await log.tenantName()];
  if (ref === null || name === null) throw new PerdureError("CONFLICT", "The tenant has been erased.");
  return { ref, name };
}

@Resolver(() => TenantType)
export class TenantResolver {
  @Needs("inspect")
  @Query(() => TenantConnection, {
    description:
      "Lists the tenants that have data or an entry in the config, by name. A request in a tenant gets only that.",
  })
  async tenants(@Args(() => TwoWayArgs) page: TwoWayArgs, @Ctx() context: Context) {
    const listed = context.services.log.scope
      ? [await tenantOfContext(context)]
      : await context.wholeLog.tenants.list();
    return indexConnection(context, page, listed);
  }

  @Needs("administer")
  @Mutation(() => TenantType, {
    description:
      "Sets a tenant's limits in the place of the config's. A limit that is left out stays, and null gives it back to the config. It needs a token that has no tenant.",
  })
  async setTenantLimits(@Args(() => LimitsArgs) { spend, concurrency }: LimitsArgs, @Ctx() context: Context) {
    const { tenants } = context.wholeLog;
    const tenant = await tenantOfContext(context);

    await tenants.setLimits(context.principal.actor, tenant, { spend, concurrency });
    return tenant;
  }

  @FieldResolver(() => Int, {
    nullable: true,
    description: "How many of its tasks may run at once. Null means no limit.",
  })
  async concurrency(@Root() { name }: Tenant, @Ctx() context: Context) {
    return (await (await context.inTenant(name)).services.tenantLimits()).concurrency;
  }

  @FieldResolver(() => [SpendCapType], { description: "Its spend caps, and how much of each is spent." })
  async spendCaps(@Root() { name }: Tenant, @Ctx() context: Context) {
    return (await context.inTenant(name)).services.spend.capUsage();
  }
}

const OWN_TENANT = {
  nullable: true,
  description: "The tenant that it belongs to. It is null for none, and once that is erased.",
};

@Resolver(() => TaskType)
export class TaskTenantField {
  @Needs("follow")
  @FieldResolver(() => String, OWN_TENANT)
  tenant(@Root() task: TaskSummary, @Ctx() { services }: Context) {
    return services.log.tenantName(tenantOf(task));
  }
}

@Resolver(() => EventType)
export class EventTenantField {
  @FieldResolver(() => String, OWN_TENANT)
  tenant(@Root() event: StoredEvent, @Ctx() { services }: Context) {
    return services.log.tenantName(tenantOfEvent(event));
  }
}
