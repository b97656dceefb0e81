import { Arg, Args, ArgsType, Ctx, FieldResolver, Int, Resolver, Root } from "type-graphql";
import { briefingAt } from "../../domain/agent/briefing.ts";
import { outputIn } from "../../domain/agent/verification.ts";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import { goalText } from "../../domain/task/start.ts";
import { missingFrom } from "../../runtime/agent/deployment.ts";
import type { TaskMessage } from "../../runtime/agent/reader.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import type { Range } from "../../runtime/task/timeline.ts";
import { connection, PageArgs, revisionConnection, TwoWayArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Nullable } from "../core/decorators.ts";
import { Needs, NeedsUnlessOwn } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { EventConnection } from "../events/types.ts";
import { ToolCallConnection } from "./call-types.ts";
import { childrenOf, waitForDamagedChild } from "./children.ts";
import {
  BudgetType,
  CheckpointConnection,
  MessageConnection,
  MessageType,
  TaskConnection,
  TaskType,
  UsageType,
} from "./types.ts";

/** An event can hold a large result, so a page is read and counted in batches of this size. */
const EVENTS_AT_ONCE = 64;
const REVISION_AND_INDEX = /^\d{1,9}\.\d{1,3}$/;

async function textAt(context: Context, taskId: string, revision: number | null): Promise<string | undefined> {
  const event = await context.event(taskId, revision);
  if (event?.type === "TaskStarted" || event?.type === "TaskForked")
    return event.content ? goalText(event.content) : undefined;
  return event?.type === "MessageReceived" || event?.type === "ModelReplied" || event?.type === "WaitBegan"
    ? event.content?.text
    : undefined;
}

@ArgsType()
class StreamArgs extends PageArgs {
  @Nullable(() => Int, "Skips everything up to and including this revision.") afterRevision?: number | null;
}

@Resolver(() => TaskType)
export class TaskFields {
  @Needs("follow")
  @FieldResolver(() => String, {
    nullable: true,
    description:
      "What the task was asked to do, or else its input as JSON. Like all free text, it is null once erased.",
  })
  goal(@Root() task: TaskSummary, @Ctx() context: Context) {
    return textAt(context, task.id, task.goalRevision);
  }

  @Needs("follow")
  @FieldResolver(() => String, { nullable: true, description: "The end user that the task is about." })
  async subject(@Root() task: TaskSummary, @Ctx() { services }: Context) {
    return (await services.log.subjectOf(task))?.name;
  }

  @Needs("follow")
  @FieldResolver(() => Boolean, {
    description: "Whether its text has been erased. A client should then drop its copies.",
  })
  erased(@Root() task: TaskSummary, @Ctx() { services }: Context) {
    return services.log.isErased(task);
  }

  @Needs("inspect")
  @FieldResolver(() => Int, { description: "How many of its tool calls are FAILED, whatever its own status." })
  failedCallCount(@Root() task: TaskSummary) {
    return task.failedCallCount;
  }

  @Needs("follow")
  @FieldResolver(() => String, { nullable: true, description: "The model's latest reply, as text." })
  reply(@Root() task: TaskSummary, @Ctx() context: Context) {
    return textAt(context, task.id, task.replyRevision);
  }

  @Needs("follow")
  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "What a workflow returned, or the final answer as data if the agent has a result schema.",
  })
  async result(@Root() task: TaskSummary, @Ctx() context: Context) {
    return outputIn(await context.event(task.id, task.resultRevision))?.value;
  }

  @Needs("follow")
  @FieldResolver(() => String, {
    nullable: true,
    description: "The question that the task waits to have answered. `sendMessage` answers it.",
  })
  question(@Root() task: TaskSummary, @Ctx() context: Context) {
    return textAt(context, task.id, task.questionRevision);
  }

  @Needs("follow")
  @FieldResolver(() => Int, { description: "The revision of the user's latest message, or else of the goal." })
  async turnRevision(@Root() task: TaskSummary, @Ctx() context: Context) {
    return (await context.stateOf(task)).conversation.lastInput.revision;
  }

  @Needs("inspect")
  @FieldResolver(() => TaskType, { nullable: true, description: "The task that delegated this one, as it is now." })
  async parent(@Root() { parentId }: TaskSummary, @Ctx() { services }: Context) {
    const parent = parentId && (await services.reader.find(parentId));
    return parent ? summarize(parent) : null;
  }

  @Needs("inspect")
  @FieldResolver(() => TaskConnection, {
    description: "The tasks that it delegated to, and its reviewers, as they are now.",
  })
  async children(@Root() task: TaskSummary, @Args(() => TwoWayArgs) page: TwoWayArgs, @Ctx() context: Context) {
    const read = (range: Range) => childrenOf(context.services, task, range);
    return {
      ...(await revisionConnection(context, page, read, ({ requestRevision }) => requestRevision)),
      totalCount: task.childCount,
    };
  }

  @Needs("inspect")
  @FieldResolver(() => String, {
    nullable: true,
    description: "Why the task failed, was cancelled, paused itself or cannot continue.",
  })
  async error(@Root() task: TaskSummary, @Ctx() context: Context) {
    const { services } = context;
    const blocked = task.error === null && (await waitForDamagedChild(context, task));
    if (blocked) return blocked;
    const isDue = task.waitingFor.includes("TIMER") && (task.wakesAt ?? 0) <= services.clock.now();
    if (task.status !== "QUEUED" && !isDue && task.needs !== "tools") return task.error;
    const missing = missingFrom(await services.versions.get(task.agentVersion), services.deployment(), task.needs);
    if (missing.length === 0) return task.error;
    const reason = services.deployment().waiting.get(task.agent);
    if (reason) return `It is waiting for an MCP server. ${reason}`;
    const lack = `needs ${missing.join(", ")}, which this server's config lacks. Put that back`;
    return task.needs === "tools" ? `Undoing it ${lack}.` : `Its agent version ${lack}, or upgrade or cancel the task.`;
  }

  @Needs("inspect")
  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description:
      "The data that came with the goal, such as a delivery or the last run's result, as a list of `{ label, value }`.",
  })
  async briefing(@Root() task: TaskSummary, @Ctx() context: Context) {
    return briefingAt(await context.lookup(task.id, 0));
  }

  @Needs("inspect")
  @FieldResolver(() => UsageType, { description: "What the task has spent." })
  usage(@Root() { usage }: TaskSummary): UsageType {
    const { inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 } = usage;
    return {
      ...{ ...usage, cachedTokens, cacheWriteTokens, reasoningTokens },
      cacheHitRate: inputTokens > 0 ? cachedTokens / inputTokens : null,
      totalTokens: inputTokens + outputTokens,
      seconds: usage.activeMs / 1000,
    };
  }

  @Needs("inspect")
  @FieldResolver(() => BudgetType, { description: "What the task may spend." })
  budget(@Root() task: TaskSummary): BudgetType {
    return task.limits;
  }

  @NeedsUnlessOwn("inspect")
  @FieldResolver(() => ToolCallConnection, {
    description:
      "The calls that the model or the code asked for. An end user sees only those that are theirs to confirm.",
  })
  toolCalls(@Root() task: TaskSummary, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    return connection(context, page, REVISION_AND_INDEX, {
      count: async () =>
        context.principal.subject === undefined
          ? task.usage.toolCalls
          : (await context.services.reader.calls(await context.stateOf(task))).length,
      async page(after, limit) {
        const [requestRevision = 0, index = -1] = after.split(".").map(Number);
        const calls = await context.services.reader.calls(
          await context.stateOf(task),
          { requestRevision, index },
          limit,
        );
        return calls.map((item) => ({ sortKey: `${item.requestRevision}.${item.index}`, item }));
      },
    });
  }

  @Needs("inspect")
  @FieldResolver(() => EventConnection, { description: "The events of the task's stream." })
  events(@Root() task: TaskSummary, @Args(() => StreamArgs) page: StreamArgs, @Ctx() context: Context) {
    const read = async ({ beyond, limit }: Range) => {
      const events: StoredEvent[] = [];
      const start = Math.max(beyond ?? -1, page.afterRevision ?? -1);
      for (let done = 0; done < limit && start + done < task.revision; done += EVENTS_AT_ONCE) {
        const some = () =>
          context.services.reader.timeline.events(task, start + done, Math.min(EVENTS_AT_ONCE, limit - done));
        events.push(...(await context.quota.load(some)));
      }
      return events;
    };
    return revisionConnection(context, page, read, (event) => event.revision).then((found) => ({
      ...found,
      totalCount: task.revision + 1,
    }));
  }

  @Needs("follow")
  @FieldResolver(() => MessageConnection, { description: "What the user and the agent said to each other." })
  messages(@Root() task: TaskSummary, @Args(() => StreamArgs) page: StreamArgs, @Ctx() context: Context) {
    const read = ({ beyond, limit }: Range) =>
      context.services.reader.messages(task, Math.max(beyond ?? -1, page.afterRevision ?? -1), limit);
    return revisionConnection(context, page, read, (message) => message.revision);
  }

  @Needs("inspect")
  @FieldResolver(() => CheckpointConnection, {
    description: "The revisions that are good points to fork from or roll back to.",
  })
  checkpoints(@Root() task: TaskSummary, @Args(() => TwoWayArgs) page: TwoWayArgs, @Ctx() context: Context) {
    const read = (range: Range) => context.services.reader.timeline.checkpoints(task, range);
    return revisionConnection(context, page, read, (checkpoint) => checkpoint.markedAt);
  }

  @Needs("inspect")
  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description:
      "The request that the ModelRequested or SummaryRequested event at this revision logged, with its `provider`, its `adapter` and the `digest` of the body that was sent. For the provider `openai` it is a chat-completions request, as it is in a workflow or an observed task. It is null for a step that asked no model.",
  })
  modelRequest(@Root() task: TaskSummary, @Arg("revision", () => Int) revision: number, @Ctx() { services }: Context) {
    return services.reader.modelRequest(task, revision);
  }
}

@Resolver(() => MessageType)
export class MessageFields {
  @FieldResolver(() => String, { nullable: true, description: "What was said. It is null once erased." })
  text(@Root() message: TaskMessage, @Ctx() context: Context) {
    return textAt(context, message.taskId, message.revision);
  }
}
