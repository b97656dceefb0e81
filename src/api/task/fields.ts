import { Arg, Args, Ctx, FieldResolver, Int, Resolver, Root } from "type-graphql";
import type { TaskSummary } from "../../domain/task/summary.ts";
import { missingParts } from "../../runtime/deployment.ts";
import type { TaskMessage } from "../../runtime/task/timeline.ts";
import { connection, PageArgs } from "../connection.ts";
import type { Context } from "../context.ts";
import { EventConnection } from "../event/types.ts";
import { Needs } from "../permissions.ts";
import { JsonScalar } from "../scalars.ts";
import { ToolCallConnection } from "../tool-call/types.ts";
import { BudgetType, CheckpointConnection, MessageConnection, MessageType, TaskType, UsageType } from "./types.ts";

const REVISION = /^\d{1,9}$/;
const REVISION_AND_INDEX = /^\d{1,9}\.\d{1,3}$/;

/** A list of one task whose places are revisions. */
function byRevision<T>(read: (after: number, limit: number) => Promise<T[]>, revisionOf: (item: T) => number) {
  return {
    page: async (after: string, limit: number) =>
      (await read(Number(after || -1), limit)).map((item) => ({ place: String(revisionOf(item)), item })),
  };
}

async function textAt(context: Context, taskId: string, revision: number | null): Promise<string | undefined> {
  const event = await context.event(taskId, revision);
  if (event?.type === "TaskStarted") return event.content?.goal;
  return event?.type === "MessageReceived" || event?.type === "ModelReplied" ? event.content?.text : undefined;
}

@Resolver(() => TaskType)
export class TaskFields {
  @Needs("follow")
  @FieldResolver(() => String, { nullable: true, description: "Null once erased, like all free text." })
  goal(@Root() task: TaskSummary, @Ctx() context: Context) {
    return textAt(context, task.id, 0);
  }

  @Needs("follow")
  @FieldResolver(() => String, { nullable: true, description: "The end user that it is about." })
  async subject(@Root() task: TaskSummary, @Ctx() { services }: Context) {
    return task.subjectRef === null ? null : (await services.log.subject(task.subjectRef))?.name;
  }

  @Needs("follow")
  @FieldResolver(() => String, { nullable: true, description: "The latest reply, for people." })
  reply(@Root() task: TaskSummary, @Ctx() context: Context) {
    return textAt(context, task.id, task.replyRevision);
  }

  @Needs("inspect")
  @FieldResolver(() => String, {
    nullable: true,
    description: "Why it failed, was cancelled, paused itself or cannot go on.",
  })
  async error(@Root() task: TaskSummary, @Ctx() { services }: Context) {
    if (task.status !== "QUEUED") return task.error;
    const missing = missingParts(await services.versions.get(task.agentVersion), services.deployment());
    if (missing.length === 0) return task.error;
    return `Its agent version needs ${missing.join(", ")}, which this server's config lacks. Put that back, or cancel the task.`;
  }

  @Needs("inspect")
  @FieldResolver(() => UsageType, { description: "What it has spent." })
  usage(@Root() { usage }: TaskSummary): UsageType {
    return { ...usage, totalTokens: usage.inputTokens + usage.outputTokens, seconds: usage.activeMs / 1000 };
  }

  @Needs("inspect")
  @FieldResolver(() => BudgetType, { description: "What it may spend." })
  budget(@Root() task: TaskSummary): BudgetType {
    return task.limits;
  }

  @Needs("inspect")
  @FieldResolver(() => ToolCallConnection, { description: "The calls that the model asked for." })
  toolCalls(@Root() task: TaskSummary, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    return connection(context, page, REVISION_AND_INDEX, {
      count: async () => task.usage.toolCalls,
      async page(after, limit) {
        const [requestRevision = 0, index = -1] = after.split(".").map(Number);
        const calls = await context.services.reader.timeline.calls(task, { requestRevision, index }, limit);
        return calls.map((item) => ({ place: `${item.requestRevision}.${item.index}`, item }));
      },
    });
  }

  @Needs("inspect")
  @FieldResolver(() => EventConnection, { description: "Its stream." })
  events(@Root() task: TaskSummary, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const read = (after: number, limit: number) => context.services.reader.timeline.events(task, after, limit);
    return connection(
      context,
      page,
      REVISION,
      byRevision(read, (event) => event.revision),
    );
  }

  @Needs("follow")
  @FieldResolver(() => MessageConnection, { description: "What the user and the agent said to each other." })
  messages(@Root() task: TaskSummary, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const read = (after: number, limit: number) => context.services.reader.timeline.messages(task, after, limit);
    return connection(
      context,
      page,
      REVISION,
      byRevision(read, (message) => message.revision),
    );
  }

  @Needs("inspect")
  @FieldResolver(() => CheckpointConnection, { description: "The revisions worth returning to." })
  checkpoints(@Root() task: TaskSummary, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const read = (after: number, limit: number) => context.services.reader.timeline.checkpoints(task, after, limit);
    return connection(
      context,
      page,
      REVISION,
      byRevision(read, (checkpoint) => checkpoint.markedAt),
    );
  }

  @Needs("inspect")
  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "The chat-completions request that the ModelRequested event at this revision sent.",
  })
  modelRequest(@Root() task: TaskSummary, @Arg("revision", () => Int) revision: number, @Ctx() { services }: Context) {
    return services.reader.modelRequest(task, revision);
  }
}

@Resolver(() => MessageType)
export class MessageFields {
  @FieldResolver(() => String, { nullable: true, description: "Null once erased." })
  text(@Root() message: TaskMessage, @Ctx() context: Context) {
    return textAt(context, message.taskId, message.revision);
  }
}
