import { Ctx, Field, Float, ObjectType, Query, Resolver } from "type-graphql";
import type { SpendGuard } from "../../runtime/spend/guard.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";

declare module "../core/services.ts" {
  interface Services {
    spend: SpendGuard;
  }
}

@ObjectType("SpendCap", { description: "A limit on model calls in the present day or month." })
class SpendCapType {
  @Field(() => String, { nullable: true, description: "Null for all agents together." }) agent!: string | null;
  @Field(() => String, { description: "`day` or `month`." }) period!: string;
  @Field(() => String, { description: "`usd` or `tokens`." }) measure!: string;
  @Field(() => Float, { description: "No call starts once this much is spent." }) limit!: number;
  @Field(() => Float, { description: "So far in this period." }) spent!: number;
  @Field(() => DateTimeScalar, { description: "When the period ends." }) until!: number;
}

@Resolver()
export class SpendResolver {
  @Needs("inspect")
  @Query(() => [SpendCapType], { description: "The spend caps in the config, and how much of each is spent." })
  spendCaps(@Ctx() { services }: Context): Promise<SpendCapType[]> {
    return services.spend.capUsage();
  }
}
