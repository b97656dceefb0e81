import { Arg, Ctx, Field, Float, Int, ObjectType, Query, Resolver } from "type-graphql";
import { taskStatistics } from "../../projections/tasks/statistics.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { Optional } from "../core/scalars.ts";
import { wholeList } from "../core/whole-list.ts";
import { TaskFilter } from "./inputs.ts";
import { criteriaFor } from "./visibility.ts";

@ObjectType("Percentiles", { description: "Over the tasks that completed or failed." })
class PercentilesType {
  @Optional(() => Float, "The median.") p50!: number | null;
  @Optional(() => Float, "The 90th.") p90!: number | null;
  @Optional(() => Float, "The 99th.") p99!: number | null;
}

@ObjectType("FailureCluster", { description: "Tasks that failed or paused themselves in the same way." })
class FailureClusterType {
  @Field(() => String, { description: "Such as `verification` or `repetition`." }) cause!: string;
  @Optional(() => String, "The stage that they were in.") stage!: string | null;
  @Optional(() => String, "The last tool that went wrong in them.") tool!: string | null;
  @Field(() => Int, { description: "How many." }) count!: number;
}

@ObjectType("Statistics", { description: "The tasks of one version of an agent." })
class StatisticsType {
  @Field(() => String, { description: "The agent." }) agent!: string;
  @Field(() => String, { description: "Its version." }) agentVersion!: string;
  @Optional(() => String, "With `daily`: the day that the tasks began and the model calls were made, in UTC.") day!:
    | string
    | null;
  @Field(() => Int, { description: "How many there are." }) tasks!: number;
  @Field(() => Int, { description: "How many completed." }) completed!: number;
  @Field(() => Int, { description: "How many failed." }) failed!: number;
  @Field(() => Int, { description: "How many were cancelled." }) cancelled!: number;
  @Optional(() => Float, "Of those that completed, failed or paused themselves.") successRate!: number | null;
  @Optional(() => Float, "Of the model calls made in the period, each counted once, as spend caps count them.")
  totalCostUsd!: number | null;
  @Optional(() => Float, "The part of the total that went to work on the agent's memory, embeddings included.")
  memoryCostUsd!: number | null;
  @Optional(() => Float, "The part of the total that went to dry runs.") dryRunCostUsd!: number | null;
  @Field(() => PercentilesType, { description: "Of one whole task, with its children and what it inherits as a fork." })
  costUsd!: PercentilesType;
  @Field(() => PercentilesType, { description: "That one task was held by a worker." }) seconds!: PercentilesType;
  @Field(() => [FailureClusterType], { description: "The largest first." }) failures!: FailureClusterType[];
}

@Resolver()
export class StatisticsResolver {
  @Needs("inspect")
  @Query(() => [StatisticsType], {
    description:
      "For each agent and version. Unless the filter names a kind, it counts REAL tasks, and totals the cost of all kinds.",
  })
  async statistics(
    @Arg("filter", () => TaskFilter, { nullable: true }) filter: TaskFilter | null | undefined,
    @Arg("daily", () => Boolean, { nullable: true }) daily: boolean | null | undefined,
    @Ctx() context: Context,
  ) {
    const criteria = await criteriaFor(context, filter);
    return wholeList(context, (limit) => taskStatistics(context.services.readModels, criteria, daily ?? false, limit));
  }
}
