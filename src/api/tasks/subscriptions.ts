import { Arg, ID, Int, Resolver, Root, type SubscribeResolverData, Subscription } from "type-graphql";
import { badInput } from "../../domain/core/errors.ts";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import type { Task } from "../../domain/task/task.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import type { TaskUpdates } from "../../runtime/summary/task-updates.ts";
import type { Context } from "../core/context.ts";
import { NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { subscription } from "../core/subscription.ts";
import { EventType } from "../events/types.ts";
import { criteriaFor } from "./criteria.ts";
import { TaskFilter } from "./inputs.ts";
import { TaskType } from "./types.ts";

declare module "../core/services.ts" {
  interface Services {
    taskUpdates: TaskUpdates;
  }
}

type Request<Args> = SubscribeResolverData<unknown, Args, Context>;
type OfTask = { taskId: string; afterRevision?: number | null };

export function ofTask<T>(source: (context: Context, args: OfTask, signal: AbortSignal) => AsyncIterator<T>) {
  return async ({ args, context }: Request<OfTask>) => {
    if ((args.afterRevision ?? -1) < -1) throw badInput("Revisions count from 0.");
    await context.services.reader.require(args.taskId);
    return subscription(context, (signal) => source(context, args, signal));
  };
}

async function matchingTasks({ args, context }: Request<{ filter?: TaskFilter | null }>) {
  const { log, taskUpdates } = context.services;
  const head = await log.head();
  const { subjectRef: _, ...criteria } = await criteriaFor(context, args.filter);
  const subject = args.filter?.subject ?? undefined;
  return subscription(context, (signal) => taskUpdates.follow({ ...criteria, subject }, head, signal));
}

/** The methods' unused parameters declare the GraphQL arguments, which each `subscribe` function reads. */
@Resolver()
export class TaskSubscriptions {
  @Needs("inspect")
  @Subscription(() => EventType, {
    description: "Sends a task's past events after that revision, and then each new one.",
    subscribe: ofTask(({ services }, args, signal) =>
      services.follower.events(args.taskId, args.afterRevision ?? -1, signal),
    ),
  })
  taskEvents(
    @Root() event: StoredEvent,
    @Arg("taskId", () => ID) _taskId: string,
    @NullableArg("afterRevision", () => Int) _afterRevision: number,
  ) {
    return event;
  }

  @Needs("follow")
  @Subscription(() => TaskType, {
    description: "Sends the task as it is now, and again after each change.",
    subscribe: ofTask(({ services }, { taskId }, signal) => services.follower.task(taskId, signal)),
  })
  taskUpdated(@Root() task: Task, @Arg("taskId", () => ID) _taskId: string) {
    return summarize(task);
  }

  @Needs("follow")
  @Subscription(() => TaskType, {
    description: "Sends each matching task whenever it changes, from now on.",
    subscribe: matchingTasks,
  })
  tasksUpdated(@Root() task: TaskSummary, @NullableArg("filter", () => TaskFilter) _filter: TaskFilter) {
    return task;
  }
}
