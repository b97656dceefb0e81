import { Ctx, Float, type Maybe, ObjectType, Query, Resolver } from "type-graphql";
import type { SpendCaps } from "../../runtime/spend/guard.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { TenantArg } from "../core/tenancy.ts";

declare module "../core/services.ts" {
  interface Services {
    spend: SpendCaps;
  }
}

@ObjectType("SpendCap", { description: "A limit on what model calls may spend in the current day or month." })
export class SpendCapType {
  @Nullable(() => String, "The agent that is capped. It is null for all agents together.") agent!: string | null;
  @NonNull(() => String, "The period: `day` or `month`.") period!: string;
  @NonNull(() => String, "What is counted: `usd` or `tokens`.") measure!: string;
  @NonNull(() => Float, "No call starts once this much is spent.") limit!: number;
  @NonNull(() => Float, "How much has been spent in this period.") spent!: number;
  @NonNull(() => DateTimeScalar, "When the period ends.") until!: number;
}

@Resolver()
export class SpendResolver {
  @Needs("inspect")
  @Query(() => [SpendCapType], {
    description: "Lists the deployment's spend caps or, in a tenant, that tenant's own, and how much of each is spent.",
  })
  spendCaps(@TenantArg() _tenant: Maybe<string>, @Ctx() { services }: Context): Promise<SpendCapType[]> {
    return services.spend.capUsage();
  }
}
