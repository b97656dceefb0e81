import { Arg, ID, Int, ObjectType, Resolver, Root, type SubscribeResolverData, Subscription } from "type-graphql";
import { badInput } from "../../domain/core/errors.ts";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import { listTasks } from "../../projections/tasks/queries.ts";
import { Notifier, pause } from "../../runtime/core/notifier.ts";
import type { Delta, Progress, TaskProgress } from "../../runtime/progress/progress.ts";
import { connection, LOG_POSITION } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable, NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { subscription } from "../core/subscription.ts";
import { ToolCallType } from "../tasks/call-types.ts";
import { criteriaFor } from "../tasks/criteria.ts";
import { TaskFilter } from "../tasks/inputs.ts";
import { ofTask } from "../tasks/subscriptions.ts";
import { MessageType, TaskType } from "../tasks/types.ts";

declare module "../core/services.ts" {
  interface Services {
    progress: TaskProgress;
  }
}

@ObjectType("TokenDelta", { description: "A piece of a reply that is still being written." })
class TokenDeltaType {
  @NonNull(() => ID, "The task.") taskId!: string;
  @NonNull(() => Int, "The revision of the `ModelRequested` event. A new one begins a new reply.") revision!: number;
  @NonNull(() => Int, "How much of the reply comes before `text`, in UTF-16 code units. A subscription begins at 0.")
  offset!: number;
  @NonNull(() => String, "Text to add to what came before.") text!: string;
  @NonNull(() => Boolean, "Whether the attempt has failed or been given up. Its text is then to be dropped.")
  withdrawn!: boolean;
}

@ObjectType("TaskProgress", {
  description: "One update of a task: what an event said and changed, the task as it is now, or a piece of a reply.",
})
class ProgressType {
  @NonNull(() => Int, "How far the task has been told. Pass it as `afterRevision` to go on from here.")
  revision!: number;
  @Nullable(() => MessageType, "What was said. A message of the agent takes the place of its deltas.")
  message!: unknown;
  @Nullable(() => Int, "The revision of a message of the agent that has just failed verification, and so is no answer.")
  rejected!: number | null;
  @NonNull(() => [ToolCallType], "The calls that are new, or whose status, version or approvals have changed.")
  calls!: unknown[];
  @Nullable(
    () => TaskType,
    "The task as it is now. It comes once the past has been told, and after each change, also of what its descendants wait for.",
  )
  task!: unknown;
  @Nullable(() => TokenDeltaType, "A piece of the reply that is being written.") delta!: unknown;
}

/** The shortest time between two readings of a live list. */
const LIST_EVERY_MS = 250;

type ListArgs = { filter?: TaskFilter | null; first?: number | null };

async function liveList({ args: { filter, first }, context }: SubscribeResolverData<unknown, ListArgs, Context>) {
  if (first === 0) throw badInput('"first" must be at least 1.');
  const { log, taskUpdates, readModels, clock } = context.services;
  const read = async () => {
    const listing = await listTasks(readModels, await criteriaFor(context, filter), false);
    return (await connection(context, { first, newestFirst: true }, LOG_POSITION, listing)).nodes;
  };
  const head = await log.head();
  let tasks = await read();
  // A task can leave the list too, so only the conditions that cannot change narrow what is heard.
  const { agents, trigger, kinds, forkOf } = await criteriaFor(context, filter);
  const lasting = { agents, trigger, kinds, forkOf, subject: filter?.subject ?? undefined };
  const versionOf = (list: TaskSummary[]) => list.map(({ id, revision }) => `${id}@${revision}`).join();

  return subscription(context, async function* (signal) {
    const notifier = new Notifier(clock);
    let failure: { error: unknown } | undefined;
    const listen = async () => {
      for await (const _ of taskUpdates.follow(lasting, head, signal)) notifier.notify();
    };
    listen().catch((error) => {
      failure = { error };
      notifier.notify();
    });
    for (let sent: string | undefined; ; tasks = await read()) {
      if (versionOf(tasks) !== sent) yield tasks;
      sent = versionOf(tasks);
      await pause(clock, LIST_EVERY_MS, signal);
      await notifier.wait(Infinity, signal);
      if (signal.aborted) return;
      if (failure) throw failure.error;
      // The next reading has a quota of its own.
      await context.renew();
    }
  });
}

/** The methods' unused parameters declare the GraphQL arguments, which each `subscribe` function reads. */
@Resolver()
export class ProgressSubscriptions {
  @Needs("follow")
  @Subscription(() => ProgressType, {
    description:
      "Sends a task's messages and calls after that revision, then its state and the reply that is being written, and then each change, all in one order. An end user gets only the calls that are theirs to confirm.",
    subscribe: ofTask(({ services }, { taskId, afterRevision }, signal) =>
      services.progress.follow(taskId, afterRevision ?? -1, signal),
    ),
  })
  taskProgress(
    @Root() { now, ...progress }: Progress,
    @Arg("taskId", () => ID) _taskId: string,
    @NullableArg("afterRevision", () => Int) _afterRevision: number,
  ) {
    return { ...progress, task: now && { ...summarize(now.task), pending: now.pending } };
  }

  @Needs("follow")
  @Subscription(() => TokenDeltaType, {
    description: "Sends the text so far of the reply that is being written, and then each further piece of any reply.",
    subscribe: ofTask(({ services }, { taskId }, signal) => services.progress.deltas(taskId, signal)),
  })
  tokenDeltas(@Root() delta: Delta, @Arg("taskId", () => ID) _taskId: string) {
    return delta;
  }

  @Needs("follow")
  @Subscription(() => [TaskType], {
    description: "Sends the newest matching tasks, now and whenever that list changes, at most four times a second.",
    subscribe: liveList,
  })
  newestTasks(
    @Root() tasks: TaskSummary[],
    @NullableArg("filter", () => TaskFilter) _filter: TaskFilter,
    @NullableArg("first", () => Int) _first: number,
  ) {
    return tasks;
  }
}
