import { Arg, Ctx, Float, Int, type Maybe, ObjectType, Query, Resolver } from "type-graphql";
import { badInput } from "../../domain/core/errors.ts";
import { lastDays } from "../../domain/core/zone.ts";
import { TROUBLES } from "../../domain/task/events.ts";
import { taskStatistics } from "../../projections/tasks/statistics.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable, NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { wholeList } from "../core/whole-list.ts";
import { criteriaFor } from "./criteria.ts";
import { TaskFilter } from "./inputs.ts";

@ObjectType("Percentiles", { description: "Percentiles over the tasks that completed or failed." })
class PercentilesType {
  @Nullable(() => Float, "The median.") p50!: number | null;
  @Nullable(() => Float, "The 90th percentile.") p90!: number | null;
  @Nullable(() => Float, "The 99th percentile.") p99!: number | null;
}

@ObjectType("FailureCluster", { description: "Tasks that failed or paused themselves in the same way." })
class FailureClusterType {
  @NonNull(() => String, "The cause, such as `verification` or `repetition`.") cause!: string;
  @NonNull(() => String, 'The cause in words that follow "because", such as `it kept repeating itself`.')
  reason!: string;
  @Nullable(() => String, "The stage that they were in.") stage!: string | null;
  @Nullable(() => String, "The last tool that went wrong in them.") tool!: string | null;
  @NonNull(() => Int, "How many tasks the cluster has.") count!: number;
}

@ObjectType("Statistics", { description: "Statistics on the tasks of one version of an agent." })
class StatisticsType {
  @NonNull(() => String, "The agent.") agent!: string;
  @NonNull(() => String, "The agent's version.") agentVersion!: string;
  @Nullable(
    () => String,
    "With `daily`, the day on which the tasks began and the model calls were made. It is a UTC day, or one of `calendar` with `lastDays`.",
  )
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
  @Nullable(() => Float, "The share of the period's input tokens that providers read from their caches.")
  cacheHitRate!: number | null;
  @NonNull(() => PercentilesType, "The cost of one whole task, with its children and what it inherits as a fork.")
  costUsd!: PercentilesType;
  @NonNull(() => PercentilesType, "The time for which a worker held one task.") seconds!: PercentilesType;
  @NonNull(() => [FailureClusterType], "The failures by cause, the largest cluster first.")
  failures!: FailureClusterType[];
}

@ObjectType("CalendarDay", { description: "One day in the time zone of the spend caps." })
class CalendarDayType {
  @NonNull(() => String, "The date, such as `2031-01-31`.") day!: string;
  @NonNull(() => DateTimeScalar, "When the day begins.") since!: number;
}

@ObjectType("Calendar", { description: "The days by which spend caps are counted." })
class CalendarType {
  @NonNull(() => String, "The time zone, which is `spend.timeZone` in the config.") timeZone!: string;
  @NonNull(() => [CalendarDayType], "The days, oldest first. The last is today.") days!: CalendarDayType[];
}

const DAYS_MAX = 366;
const REASONS: Partial<Record<string, string>> = TROUBLES;

@Resolver()
export class StatisticsResolver {
  @Needs("inspect")
  @Query(() => CalendarType, { description: "Gives the last days, today included, as the spend caps count them." })
  calendar(@Arg("lastDays", () => Int) count: number, @Ctx() { services }: Context): CalendarType {
    if (count < 1 || count > DAYS_MAX) throw badInput(`"lastDays" is from 1 to ${DAYS_MAX}.`);
    const { timeZone } = services.deployment().spend;
    return { timeZone, days: lastDays(count, services.clock.now(), timeZone) };
  }

  @Needs("inspect")
  @Query(() => [StatisticsType], {
    description:
      "Gives statistics for each agent and version. Unless the filter names a kind, it counts REAL and OBSERVED tasks, and totals the cost of all kinds. `lastDays` keeps to the days of `calendar`.",
  })
  async statistics(
    @NullableArg("filter", () => TaskFilter) filter: Maybe<TaskFilter>,
    @NullableArg("daily", () => Boolean) daily: Maybe<boolean>,
    @NullableArg("lastDays", () => Int) count: Maybe<number>,
    @Ctx() context: Context,
  ) {
    const criteria = await criteriaFor(context, filter);
    const days = typeof count === "number" ? this.calendar(count, context).days : undefined;
    const since = days?.[0] ? Math.max(days[0].since, criteria.since ?? -Infinity) : criteria.since;
    const rows = await wholeList(context, (limit) =>
      taskStatistics(context.services.readModels, { ...criteria, since }, daily ? (days ?? true) : false, limit),
    );
    return rows.map((row) => ({
      ...row,
      failures: row.failures.map((each) => ({ ...each, reason: REASONS[each.cause] ?? each.cause })),
    }));
  }
}
