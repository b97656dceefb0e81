import { Arg, Args, Ctx, Field, Float, Int, Mutation, ObjectType, Query, Resolver } from "type-graphql";
import { misuse } from "../../domain/agent/builtin.ts";
import { describeIssues } from "../../domain/errors.ts";
import { evaluationEvents, reportSchema } from "../../domain/evaluation/report.ts";
import type { Place } from "../../domain/log/envelope.ts";
import { evaluationStream, isName } from "../../domain/log/streams.ts";
import { listEvents } from "../../projections/events/queries.ts";
import { mapListing } from "../../projections/listing.ts";
import { taskStatistics } from "../../projections/tasks/statistics.ts";
import type { EventLog } from "../../runtime/log/event-log.ts";
import { connection, connectionType, ListArgs, LOG_PLACE } from "../connection.ts";
import type { Context } from "../context.ts";
import { jsonArgument } from "../limits.ts";
import { Needs } from "../permissions.ts";
import { DateTimeScalar, JsonScalar, Optional } from "../scalars.ts";
import { TaskFilter } from "../task/inputs.ts";
import { criteriaFor } from "../task/visibility.ts";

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
  @Optional(() => String, "With `daily`: the day that they began, in UTC.") day!: string | null;
  @Field(() => Int, { description: "How many there are." }) tasks!: number;
  @Field(() => Int, { description: "How many completed." }) completed!: number;
  @Field(() => Int, { description: "How many failed." }) failed!: number;
  @Field(() => Int, { description: "How many were cancelled." }) cancelled!: number;
  @Optional(() => Float, "Of those that completed, failed or paused themselves.") successRate!: number | null;
  @Optional(() => Float, "Of them all, their children included.") totalCostUsd!: number | null;
  @Field(() => PercentilesType, { description: "Of one task." }) costUsd!: PercentilesType;
  @Field(() => PercentilesType, { description: "That one task was held by a worker." }) seconds!: PercentilesType;
  @Field(() => [FailureClusterType], { description: "The ten largest." }) failures!: FailureClusterType[];
}

@ObjectType("Evaluation", { description: "The outcome of one `perdure eval`." })
class EvaluationType {
  @Field(() => String, { description: "As the command printed it." }) name!: string;
  @Field(() => DateTimeScalar, { description: "When it was recorded." }) at!: number;
  @Field(() => Int, { description: "How many cases it has." }) cases!: number;
  @Field(() => Int, { description: "How many of them regressed." }) regressions!: number;
  @Field(() => JsonScalar, { description: "`baseline`, `candidate`, `cases` and `recurring`." }) report!: unknown;
}

const EvaluationConnection = connectionType("Evaluation", () => EvaluationType, { counted: true });

async function evaluationAt(log: EventLog, place: Place) {
  const { at, data, content } = await log.open(evaluationEvents, await log.storedAt(place));
  return { at, ...data, ...content };
}

@Resolver()
export class EvaluationResolver {
  @Needs("inspect")
  @Query(() => [StatisticsType], {
    description: "For each agent and version. Unless the filter names a kind, of REAL tasks.",
  })
  async statistics(
    @Arg("filter", () => TaskFilter, { nullable: true }) filter: TaskFilter | null | undefined,
    @Arg("daily", () => Boolean, { nullable: true }) daily: boolean | null | undefined,
    @Ctx() context: Context,
  ) {
    const { readModels, limits } = context.services;
    context.chargeRows(limits.pageSize);
    return taskStatistics(
      readModels,
      await criteriaFor(context, { ...filter, kind: filter?.kind ?? ["REAL"] }),
      daily ?? false,
      limits.pageSize,
    );
  }

  @Needs("inspect")
  @Query(() => EvaluationConnection, { description: "The evaluations that have been recorded." })
  async evaluations(@Args(() => ListArgs) list: ListArgs, @Ctx() context: Context) {
    const { readModels, log } = context.services;
    const places = await listEvents(readModels, { types: ["EvaluationRecorded"] }, list.allowStale ?? false);
    return connection(
      context,
      list,
      LOG_PLACE,
      mapListing(places, (place) => evaluationAt(log, place)),
    );
  }

  @Needs("steer")
  @Mutation(() => EvaluationType, {
    description: "Keeps an evaluation's report, once for a name. `perdure eval` calls this.",
  })
  async recordEvaluation(
    @Arg("name", () => String) name: string,
    @Arg("report", () => JsonScalar) given: unknown,
    @Ctx() { services, principal }: Context,
  ) {
    const parsed = reportSchema.safeParse(jsonArgument("report", given, services.limits));
    if (!isName(name) || !parsed.success)
      throw misuse(
        parsed.error ? `report.${describeIssues(parsed.error)[0]}` : "A name has 1 to 64 letters, digits, _ or -.",
      );
    const { cases } = parsed.data;
    const data = { cases: cases.length, regressions: cases.filter(({ regressed }) => regressed).length };
    const stream = evaluationStream(name);
    await services.log.appendFirst(evaluationEvents, stream, {
      type: "EvaluationRecorded",
      data,
      content: { name, report: parsed.data },
      at: services.now(),
      actor: principal.actor,
    });
    return evaluationAt(services.log, { stream, revision: 0 });
  }
}
