import { Arg, Ctx, FieldResolver, ID, Mutation, Resolver, Root } from "type-graphql";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import { type RetryDeps, retry } from "../../runtime/retries/retries.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { TaskType } from "../tasks/types.ts";

declare module "../core/services.ts" {
  interface Services extends Pick<RetryDeps, "liveForkOf"> {}
}

@Resolver(() => TaskType)
export class RetryResolver {
  @Needs("steer")
  @Mutation(() => TaskType, {
    description:
      "Continues a failed task from its last checkpoint in a LIVE fork, and returns the fork. Asking again returns the same fork.",
  })
  async retryTask(@Arg("taskId", () => ID) taskId: string, @Ctx() { services, principal }: Context) {
    return summarize(await retry(services, principal, taskId));
  }

  @Needs("follow")
  @FieldResolver(() => ID, { nullable: true, description: "The fork in which this failed task was retried, if any." })
  retriedAs(@Root() { retriedAs }: TaskSummary) {
    return retriedAs;
  }
}
