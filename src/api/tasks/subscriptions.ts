import { Arg, ID, Int, Resolver, Root, type SubscribeResolverData, Subscription } from "type-graphql";
import { PerdureError } from "../../domain/core/errors.ts";
import { matches, summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Delta } from "../../runtime/agent/deltas.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { subscription } from "../core/subscription.ts";
import { EventType } from "../events/types.ts";
import { TaskFilter } from "./inputs.ts";
import { TaskType, TokenDeltaType } from "./types.ts";
import { criteriaFor, requireVisible } from "./visibility.ts";

type Request<Args> = SubscribeResolverData<unknown, Args, Context>;
type OfTask = { taskId: string; afterRevision?: number | null };

function ofTask<T>(source: (context: Context, args: OfTask, signal: AbortSignal) => AsyncIterator<T>) {
  return async ({ args, context }: Request<OfTask>) => {
    if ((args.afterRevision ?? -1) < -1) throw new PerdureError("BAD_USER_INPUT", "Revisions count from 0.");
    await requireVisible(context, args.taskId);
    return subscription(context, (signal) => source(context, args, signal));
  };
}

async function matchingTasks({ args, context }: Request<{ filter?: TaskFilter | null }>) {
  const { log, follower } = context.services;
  const head = await log.head();
  let criteria = await criteriaFor(context, args.filter);
  return subscription(context, async function* (signal) {
    for await (const task of follower.tasksAfter(head, signal)) {
      // A subject gets its reference with its first task, which may be this one.
      if (criteria.subjectRef === "" && task.subjectRef !== null) criteria = await criteriaFor(context, args.filter);
      const summary = summarize(task);
      if (matches(summary, criteria)) yield summary;
    }
  });
}

/** The parameters that the methods do not use declare the arguments, which `subscribe` reads. */
@Resolver()
export class TaskSubscriptions {
  @Needs("inspect")
  @Subscription(() => EventType, {
    description: "Past events after that revision, then live ones.",
    subscribe: ofTask(({ services }, args, signal) =>
      services.follower.events(args.taskId, args.afterRevision ?? -1, signal),
    ),
  })
  taskEvents(
    @Root() event: StoredEvent,
    @Arg("taskId", () => ID) _taskId: string,
    @Arg("afterRevision", () => Int, { nullable: true }) _afterRevision: number,
  ) {
    return event;
  }

  @Needs("follow")
  @Subscription(() => TaskType, {
    description: "The task now, then after each change.",
    subscribe: ofTask(({ services }, { taskId }, signal) => services.follower.task(taskId, signal)),
  })
  taskUpdated(@Root() task: Task, @Arg("taskId", () => ID) _taskId: string) {
    return summarize(task);
  }

  @Needs("follow")
  @Subscription(() => TaskType, {
    description: "Each task that matches, after each change from now on.",
    subscribe: matchingTasks,
  })
  tasksUpdated(@Root() task: TaskSummary, @Arg("filter", () => TaskFilter, { nullable: true }) _filter: TaskFilter) {
    return task;
  }

  @Needs("follow")
  @Subscription(() => TokenDeltaType, {
    description: "The text of replies as a streaming model writes it. Live only: nothing is replayed.",
    subscribe: ofTask(({ services }, { taskId }, signal) => services.deltas.follow(taskId, signal)),
  })
  tokenDeltas(@Root() delta: Delta, @Arg("taskId", () => ID) _taskId: string) {
    return delta;
  }
}
