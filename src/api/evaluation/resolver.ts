import {
  Arg,
  Args,
  Ctx,
  FieldResolver,
  Int,
  type Maybe,
  Mutation,
  ObjectType,
  Query,
  Resolver,
  Root,
} from "type-graphql";
import { badInput, describeIssues } from "../../domain/core/errors.ts";
import { evaluationEvents, evaluationStream, reportSchema } from "../../domain/evaluation/report.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import { isName } from "../../domain/log/streams.ts";
import { listEvents } from "../../projections/events/queries.ts";
import { namedReport, recordEvaluation, type StoredReport } from "../../runtime/evaluation/evaluations.ts";
import type { Log } from "../../runtime/log/log.ts";
import { connectionType, ListArgs, logConnection } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { jsonArgument } from "../core/limits.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";
import { TenantArg } from "../core/tenancy.ts";

@ObjectType("Evaluation", { description: "The outcome of one `perdure eval`." })
class EvaluationType {
  @NonNull(() => String, "The name that the command printed.") name!: string;
  @Nullable(() => String, "The tenant that it belongs to, if any.") tenant!: string | null;
  @NonNull(() => DateTimeScalar, "When the evaluation was recorded.") at!: number;
  @NonNull(() => Int, "How many cases the evaluation has.") cases!: number;
  @NonNull(() => Int, "How many of its cases regressed.") regressions!: number;
}

const EvaluationConnection = connectionType("Evaluation", () => EvaluationType, { counted: true });

async function evaluationAt(log: Log, ref: EventRef) {
  const { at, data, content, tenant } = await log.open(evaluationEvents, await log.storedAt(ref));
  return { at, tenant: await log.tenantName(tenant ?? null), ...data, ...content };
}

@Resolver(() => EvaluationType)
export class EvaluationResolver {
  @Needs("inspect")
  @Query(() => EvaluationConnection, { description: "Lists the evaluations that have been recorded." })
  async evaluations(
    @Args(() => ListArgs) list: ListArgs,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const { readModels, log } = context.services;
    const refs = await listEvents(
      readModels,
      { types: ["EvaluationRecorded"], livingOnly: true },
      list.allowStale ?? false,
    );
    return logConnection(context, list, refs, (ref) => evaluationAt(log, ref));
  }

  @Needs("steer")
  @Mutation(() => EvaluationType, {
    description: "Stores an evaluation's report, once for each name. `perdure eval` calls this.",
  })
  async recordEvaluation(
    @Arg("name", () => String) name: string,
    @Arg("report", () => JsonScalar) given: unknown,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() { services, principal }: Context,
  ) {
    const parsed = reportSchema.safeParse(jsonArgument("report", given, services.limits));
    if (!isName(name) || !parsed.success)
      throw badInput(
        parsed.error ? `report.${describeIssues(parsed.error)[0]}` : "A name has 1 to 64 letters, digits, _ or -.",
      );
    await recordEvaluation(services, principal.actor, name, parsed.data);
    return evaluationAt(services.log, { stream: services.log.own(evaluationStream(name)), revision: 0 });
  }

  @FieldResolver(() => JsonScalar, {
    description: "The full report, with the keys `suite`, `change`, `baseline`, `candidate`, `cases` and `recurring`.",
  })
  report(@Root() stored: StoredReport, @Ctx() context: Context) {
    context.chargeRows(stored.nameStreams?.length ?? stored.report.cases.length);
    return namedReport(context.services, stored);
  }
}
