import { Arg, Args, Ctx, Field, FieldResolver, ID, Int, ObjectType, Query, Resolver, Root } from "type-graphql";
import { PerdureError } from "../../domain/core/errors.ts";
import type { Difference } from "../../domain/forks/differences.ts";
import { differencesBetween } from "../../domain/forks/differences.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import { summarize } from "../../domain/summary/task-summary.ts";
import type { StepPair } from "../../runtime/forks/compare.ts";
import { alignSteps } from "../../runtime/forks/compare.ts";
import { replayTask } from "../../runtime/forks/replay.ts";
import type { StepRecord } from "../../runtime/forks/steps.ts";
import { comparableContent } from "../../runtime/forks/steps.ts";
import { connectionType, indexConnection, PageArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { enumType, JsonScalar, Optional } from "../core/scalars.ts";
import { TaskType } from "../tasks/types.ts";
import { StepType } from "./steps.ts";

@ObjectType("Difference", { description: "One place in which two values differ." })
class DifferenceType {
  @Field(() => String, { description: "Such as `messages[0].content`." }) path!: string;
  @Optional(() => JsonScalar, "In the first, or as it was sent.") a!: unknown;
  @Optional(() => JsonScalar, "In the second, or as it would be sent now.") b!: unknown;
}

const PairKindEnum = enumType<StepPair["kind"]>("PairKind", "How two aligned steps compare.", {
  SAME: "The same text, calls, arguments and results.",
  CHANGED: "They differ in one of those.",
  ONLY_A: "The second task has no such step.",
  ONLY_B: "The first task has no such step.",
});

@ObjectType("StepPair", { description: "A step of each task." })
class StepPairType {
  @Field(() => PairKindEnum, { description: "How they compare." }) kind!: string;
  @Optional(() => StepType, "Of the first task.") a!: StepRecord | undefined;
  @Optional(() => StepType, "Of the second.") b!: StepRecord | undefined;
}

const StepPairConnection = connectionType("StepPair", () => StepPairType, { counted: true });

@ObjectType("Comparison", {
  description: "Two tasks, step by step. `a` and `b` have their outcomes, tokens, cost and time.",
})
class ComparisonType {
  @Field(() => Boolean, { description: "Whether all their steps are the same." }) identical!: boolean;
  @Optional(() => Int, "Counted from 1.") firstDifferentStep!: number | null;
  @Field(() => TaskType, { description: "The first task." }) a!: TaskSummary;
  @Field(() => TaskType, { description: "The second." }) b!: TaskSummary;
}
type Comparison = ComparisonType & { pairs: StepPair[] };

@ObjectType("ChangedRequest", { description: "A request that would be sent differently now." })
class ChangedRequestType {
  @Field(() => Int, { description: "For `modelRequest`." }) revision!: number;
  @Field(() => Int, { description: "Counted from 1." }) step!: number;
  @Field(() => [DifferenceType], { description: "Up to 20, and then one that counts the rest." })
  differences!: Difference[];
}

@ObjectType("Replay", { description: "A task's requests, rendered again from its history." })
class ReplayType {
  @Field(() => Int, { description: "How many it made." }) requests!: number;
  @Field(() => Int, { description: "How many would differ." }) changed!: number;
  @Field(() => [ChangedRequestType], {
    description: "Those that differ in a way that the one before did not, up to 20.",
  })
  changes!: unknown[];
  @Field(() => Int, { description: "How many more of those there are." }) unlisted!: number;
}

@Resolver(() => ComparisonType)
export class ComparisonResolver {
  @Needs("inspect")
  @Query(() => ComparisonType, { description: "Aligns the steps of two tasks. An erased task cannot be compared." })
  async compareTasks(
    @Arg("a", () => ID) first: string,
    @Arg("b", () => ID) second: string,
    @Ctx() context: Context,
  ): Promise<Comparison> {
    const { reader, log } = context.services;
    const [a, b] = await Promise.all([reader.require(first), reader.require(second)]);
    for (const task of [a, b]) {
      // Without their text, any two steps would look the same.
      if (await log.isErased(task))
        throw new PerdureError("CONFLICT", `The tasks cannot be compared, since ${task.id} has been erased.`);
    }
    context.chargeRows(a.model.steps + b.model.steps);
    const pairs = await alignSteps(log, reader, a, b);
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
      "Says which of a task's requests this release and config would send differently. It calls no model and no tool.",
  })
  async replayTask(@Arg("id", () => ID) id: string, @Ctx() context: Context) {
    const task = await context.services.reader.require(id);
    context.chargeRows(task.model.steps);
    return replayTask(context.services, task);
  }

  @FieldResolver(() => StepPairConnection, { description: "The aligned steps." })
  steps(@Root() { pairs }: Comparison, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    return indexConnection(context, page, pairs);
  }

  @FieldResolver(() => [DifferenceType], {
    description: "Between the requests of the first step that differs, or else of the last.",
  })
  async promptDifferences(
    @Root() { pairs, a, b, firstDifferentStep }: Comparison,
    @Ctx() { services: { reader } }: Context,
  ) {
    const pair = pairs.slice(0, firstDifferentStep ?? undefined).findLast((each) => each.a && each.b);
    return pair?.a && pair.b
      ? differencesBetween(await reader.modelRequest(a, pair.a.request), await reader.modelRequest(b, pair.b.request))
      : [];
  }
}

@Resolver(() => StepPairType)
export class StepPairFields {
  @FieldResolver(() => [DifferenceType], { description: "In their text, calls, arguments and results." })
  async differences(@Root() { kind, a, b }: StepPair, @Ctx() { services: { reader }, quota: { load } }: Context) {
    return kind === "CHANGED" && a && b
      ? differencesBetween(await comparableContent(reader, a, load), await comparableContent(reader, b, load))
      : [];
  }
}
