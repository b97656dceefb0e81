import { Ctx, Float, Int, type Maybe, ObjectType, Query, Resolver } from "type-graphql";
import { taskStatistics } from "../../projections/tasks/statistics.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable, NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { wholeList } from "../core/whole-list.ts";
import { TaskFilter } from "./inputs.ts";
import { criteriaFor } from "./visibility.ts";

@ObjectType("Percentiles", { description: "Percentiles over the tasks that completed or failed." })
class PercentilesType {
  @Nullable(() => Float, "The median.") p50!: number | null;
  @Nullable(() => Float, "The 90th percentile.") p90!: number | null;
  @Nullable(() => Float, "The 99th percentile.") p99!: number | null;
}

@ObjectType("FailureCluster", { description: "Tasks that failed or paused themselves in the same way." })
class FailureClusterType {
  @NonNull(() => String, "The cause, such as `verification` or `repetition`.") cause!: string;
  @Nullable(() => String, "The stage that they were in.") stage!: string | null;
  @Nullable(() => String, "The last tool that went wrong in them.") tool!: string | null;
  @NonNull(() => Int, "How many tasks the cluster has.") count!: number;
}

@ObjectType("Statistics", { description: "Statistics on the tasks of one version of an agent." })
class StatisticsType {
  @NonNull(() => String, "The agent.") agent!: string;
  @NonNull(() => String, "The agent's version.") agentVersion!: string;
  @Nullable(() => String, "The UTC day on which the tasks began and the model calls were made. It is set with `daily`.")
  day!: string | null;
  @NonNull(() => Int, "How many tasks there are.") tasks!: number;
  @NonNull(() => Int, "How many completed.") completed!: number;
  @NonNull(() => Int, "How many failed.") failed!: number;
  @NonNull(() => Int, "How many were cancelled.") cancelled!: number;
  @Nullable(() => Float, "The share that completed, of the tasks that completed, failed or paused themselves.")
  successRate!: number | null;
  @Nullable(() => Float, "The cost of the period's model calls, each counted once, as spend caps count them.")
  totalCostUsd!: number | null;
  @Nullable(() => Float, "The part of the total that went to work on the agent's memory, embeddings included.")
  memoryCostUsd!: number | null;
  @Nullable(() => Float, "The part of the total that went to dry runs.") dryRunCostUsd!: number | null;
  @NonNull(() => PercentilesType, "The cost of one whole task, with its children and what it inherits as a fork.")
  costUsd!: PercentilesType;
  @NonNull(() => PercentilesType, "The time for which a worker held one task.") seconds!: PercentilesType;
  @NonNull(() => [FailureClusterType], "The failures by cause, the largest cluster first.")
  failures!: FailureClusterType[];
}

@Resolver()
export class StatisticsResolver {
  @Needs("inspect")
  @Query(() => [StatisticsType], {
    description:
      "Gives statistics for each agent and version. Unless the filter names a kind, it counts REAL tasks, and totals the cost of all kinds.",
  })
  async statistics(
    @NullableArg("filter", () => TaskFilter) filter: Maybe<TaskFilter>,
    @NullableArg("daily", () => Boolean) daily: Maybe<boolean>,
    @Ctx() context: Context,
  ) {
    const criteria = await criteriaFor(context, filter);
    return wholeList(context, (limit) => taskStatistics(context.services.readModels, criteria, daily ?? false, limit));
  }
}
