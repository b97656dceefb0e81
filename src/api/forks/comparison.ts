import { Arg, Args, ArgsType, Ctx, FieldResolver, ID, Int, ObjectType, Query, Resolver, Root } from "type-graphql";
import { PerdureError } from "../../domain/core/errors.ts";
import { asObject, parseJson } from "../../domain/core/json.ts";
import { type Difference, differencesBetween } from "../../domain/forks/differences.ts";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import { alignSteps, type StepPair } from "../../runtime/forks/compare.ts";
import { replayTask } from "../../runtime/forks/replay.ts";
import { comparableContent, type StepRecord } from "../../runtime/forks/steps.ts";
import { replayWorkflow } from "../../runtime/workflows/replay.ts";
import { connectionType, indexConnection, startingAfter, TwoWayArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { enumType, NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { taskByShortId } from "../tasks/short-ids.ts";
import { TaskType } from "../tasks/types.ts";
import { StepType } from "./steps.ts";

@ObjectType("Difference", { description: "One place in which two values differ." })
class DifferenceType {
  @NonNull(() => String, "Where they differ, such as `messages[0].content`.") path!: string;
  @Nullable(() => JsonScalar, "The value in the first task, or as it was sent.") a!: unknown;
  @Nullable(() => JsonScalar, "The value in the second task, or as it would be sent now.") b!: unknown;
}

const PairKindEnum = enumType<StepPair["kind"]>("PairKind", "How two aligned steps compare.", {
  SAME: "They have the same text, calls, arguments and results.",
  CHANGED: "They differ in text, calls, arguments or results.",
  ONLY_A: "The second task has no such step.",
  ONLY_B: "The first task has no such step.",
});

@ObjectType("StepPair", { description: "Two aligned steps, one from each task." })
class StepPairType {
  @NonNull(() => PairKindEnum, "How the two steps compare.") kind!: string;
  @Nullable(() => StepType, "The step of the first task.") a!: StepRecord | undefined;
  @Nullable(() => StepType, "The step of the second task.") b!: StepRecord | undefined;
}

const StepPairConnection = connectionType("StepPair", () => StepPairType, { counted: true });

@ObjectType("Comparison", {
  description: "A comparison of two tasks, step by step.",
})
class ComparisonType {
  @NonNull(() => Boolean, "Whether all their steps are the same.") identical!: boolean;
  @Nullable(() => Int, "The first step that differs, counted from 1.") firstDifferentStep!: number | null;
  @NonNull(() => TaskType, "The first task, with its outcome, tokens, cost and time.") a!: TaskSummary;
  @NonNull(() => TaskType, "The second task.") b!: TaskSummary;
}

@ArgsType()
class PairArgs extends TwoWayArgs {
  @Nullable(() => Boolean, "With no cursor, a page that runs from the oldest begins at the first difference.")
  fromDifference?: boolean | null;
}

type Comparison = ComparisonType & { pairs: StepPair[] };

@ObjectType("ChangedRequest", { description: "A request that would be sent differently now." })
class ChangedRequestType {
  @NonNull(() => Int, "The request's revision, which `modelRequest` takes.") revision!: number;
  @NonNull(() => Int, "The request's step, counted from 1.") step!: number;
  @NonNull(() => [DifferenceType], "Up to 20 differences, and then one that counts the rest.")
  differences!: Difference[];
}

@ObjectType("Replay", { description: "A task's requests, rendered again from its history." })
class ReplayType {
  @NonNull(() => Int, "How many requests the task made.") requests!: number;
  @NonNull(() => Int, "How many of them would differ now.") changed!: number;
  @NonNull(() => [ChangedRequestType], "Up to 20 requests that differ in a way that the previous request did not.")
  changes!: unknown[];
  @NonNull(() => Int, "How many more such requests there are beyond `changes`.") unlisted!: number;
}

@Resolver(() => ComparisonType)
export class ComparisonResolver {
  @Needs("inspect")
  @Query(() => ComparisonType, {
    description:
      "Aligns the steps of two tasks. The start of an id will do, if only one task has it. An erased task cannot be compared.",
  })
  async compareTasks(
    @Arg("a", () => ID) first: string,
    @Arg("b", () => ID) second: string,
    @Ctx() context: Context,
  ): Promise<Comparison> {
    const { reader, log } = context.services;
    const [a, b] = await Promise.all([taskByShortId(context, first), taskByShortId(context, second)]);
    for (const task of [a, b]) {
      // Without their text, any two steps would look the same.
      if (await log.isErased(task))
        throw new PerdureError("CONFLICT", `The tasks cannot be compared, since ${task.id} has been erased.`);
    }
    context.chargeRows(a.model.steps + b.model.steps);
    const pairs = await alignSteps(reader, a, b);
    const index = pairs.findIndex(({ kind }) => kind !== "SAME");
    return {
      pairs,
      a: summarize(a),
      b: summarize(b),
      identical: index < 0,
      firstDifferentStep: index < 0 ? null : index + 1,
    };
  }

  @Needs("inspect")
  @Query(() => ReplayType, {
    description:
      "Says which of a task's requests this release and config would send differently. For a workflow, it runs the deployed code over the log and gives the first step that differs. It calls no model, tool or step.",
  })
  async replayTask(@Arg("id", () => ID) id: string, @Ctx() context: Context) {
    const task = await context.services.reader.require(id);
    context.chargeRows(task.model.steps);
    return task.workflow ? replayWorkflow(context.services, task) : replayTask(context.services, task);
  }

  @FieldResolver(() => StepPairConnection, { description: "The aligned steps." })
  steps(
    @Root() { pairs, firstDifferentStep }: Comparison,
    @Args(() => PairArgs) page: PairArgs,
    @Ctx() context: Context,
  ) {
    const skipped = page.fromDifference && !page.newestFirst ? (firstDifferentStep ?? 1) - 1 : 0;
    return indexConnection(context, skipped ? startingAfter(context, page, skipped) : page, pairs);
  }

  @FieldResolver(() => [DifferenceType], {
    description:
      "How the requests differ at the first step that differs, or else at the last step. If two workflows' inputs differ, it is how those do.",
  })
  async promptDifferences(
    @Root() { pairs, a, b, firstDifferentStep }: Comparison,
    @Ctx() { services: { reader } }: Context,
  ) {
    const inputOf = async ({ id, workflow, goalRevision }: TaskSummary) => {
      const { goal = "", input = parseJson(String(goal)) ?? goal } = asObject(
        workflow && (await reader.eventAt(id, goalRevision))?.content,
      );
      return { input };
    };
    const ofInputs = differencesBetween(await inputOf(a), await inputOf(b));
    if (ofInputs.length > 0) return ofInputs;
    const pair = pairs
      .slice(0, firstDifferentStep ?? undefined)
      .findLast(({ a, b }) => [a, b].every((step) => step && step.request !== step.revision));
    return pair?.a && pair.b
      ? differencesBetween(
          await reader.comparableRequest(a, pair.a.request),
          await reader.comparableRequest(b, pair.b.request),
        )
      : [];
  }
}

@Resolver(() => StepPairType)
export class StepPairFields {
  @FieldResolver(() => [DifferenceType], {
    description: "How the two steps differ in their text, calls, arguments and results.",
  })
  async differences(@Root() { kind, a, b }: StepPair, @Ctx() { services: { reader }, quota: { load } }: Context) {
    return kind === "CHANGED" && a && b
      ? differencesBetween(await comparableContent(reader, a, load), await comparableContent(reader, b, load))
      : [];
  }
}
