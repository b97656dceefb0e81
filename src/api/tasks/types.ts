import { Float, ID, Int, ObjectType } from "type-graphql";
import { connectionType } from "../core/connection.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { ForkToolsEnum, MessageRoleEnum, PriorityEnum, TaskKindEnum, TaskStatusEnum, WaitReasonEnum } from "./enums.ts";

@ObjectType("Fork", { description: "Where a fork branched from its parent." })
class ForkType {
  @NonNull(() => ID, "The task that it was forked from.") parentId!: string;
  @NonNull(() => Int, "The last revision that the two share.") revision!: number;
  @NonNull(() => ForkToolsEnum, "How the fork handles tool calls.") tools!: string;
}

@ObjectType("Task", { description: "One piece of work for an agent, as of one revision." })
export class TaskType {
  @Needs("follow")
  @NonNull(() => ID, "The task's id, which is unique in the log.")
  id!: string;

  @Needs("follow")
  @NonNull(() => String, "The agent's name in the config.")
  agent!: string;

  @Needs("inspect")
  @NonNull(
    () => String,
    "The digest of the agent definition that the task runs. It keeps the one that it began with, until `upgradeTask`.",
  )
  agentVersion!: string;

  @Needs("follow")
  @NonNull(() => TaskStatusEnum, "The task's status.")
  status!: string;

  @Needs("follow")
  @NonNull(
    () => [WaitReasonEnum],
    "What the task waits for. A running task can wait too, when one of its parallel calls does.",
  )
  waitingFor!: string[];

  @Needs("follow")
  @NonNull(() => Int, "The revision of its last event.")
  revision!: number;

  @Needs("follow")
  @Nullable(() => Int, "The revision of the open `question`. Pass it to `sendMessage` with the answer.")
  questionRevision!: number | null;

  @Needs("follow")
  @NonNull(() => Boolean, "Whether it was started as a conversation.")
  conversation!: boolean;

  @Needs("inspect")
  @NonNull(() => PriorityEnum, "The task's priority in the queue.")
  priority!: string;

  @Needs("inspect")
  @Nullable(() => String, "The task's state in a few lines, as the model is shown it.")
  stateBar!: string;

  @Needs("inspect")
  @Nullable(() => String, "The stage that it is in, or ended in.")
  stage!: string | null;

  @Needs("inspect")
  @Nullable(() => String, "The trigger that started it.")
  trigger!: string | null;

  @Needs("inspect")
  @NonNull(() => TaskKindEnum, "Whether this is an ordinary task, a dry run, an import or work on memory.")
  kind!: string;
  @Needs("inspect")
  @Nullable(() => ForkType, "Where the task branched from its parent, if it is a fork.")
  fork!: ForkType | null;

  @Needs("follow")
  @Nullable(() => DateTimeScalar, "When its sleep ends, its wait times out, or the spend cap that holds it resets.")
  wakesAt!: number | null;

  @Needs("follow")
  @NonNull(() => DateTimeScalar, "The time of its first event.")
  createdAt!: number;

  @Needs("follow")
  @NonNull(() => DateTimeScalar, "The time of its last event.")
  updatedAt!: number;
}

@ObjectType("Usage", {
  description: "What a task has spent, including its children that have ended.",
})
export class UsageType {
  @NonNull(() => Int, "The steps so far. A step is one model reply with the tool calls that it asked for.")
  steps!: number;
  @NonNull(() => Float, "Tokens sent to models.") inputTokens!: number;
  @NonNull(() => Float, "Tokens written by models, reasoning included.") outputTokens!: number;
  @NonNull(() => Float, "The input tokens that were read from a provider's cache.") cachedTokens!: number;
  @NonNull(() => Float, "The input tokens that were written to a provider's cache.") cacheWriteTokens!: number;
  @Nullable(() => Float, "The share of the input tokens that was read from a cache. It is null until there are any.")
  cacheHitRate!: number | null;
  @NonNull(() => Float, "The output tokens that were reasoning, where the provider tells them apart.")
  reasoningTokens!: number;
  @NonNull(() => Float, "Input and output tokens together.") totalTokens!: number;
  @Nullable(() => Float, "The cost in US dollars. It is null if the model has no price and the provider gave no cost.")
  costUsd!: number | null;
  @NonNull(() => Float, "The time for which a worker has held the task.") seconds!: number;
  @NonNull(() => Boolean, "Whether a provider gave no token counts, so that some are estimates.") estimated!: boolean;
}

@ObjectType("Budget", { description: "A task's limits. Null means none." })
export class BudgetType {
  @Nullable(() => Int, "The most model replies.") steps!: number | null;
  @Nullable(() => Float, "The most input and output tokens together.") tokens!: number | null;
  @Nullable(() => Float, "The most cost, in US dollars.") usd!: number | null;
  @Nullable(() => Int, "The most time for which a worker may hold the task.") seconds!: number | null;
}

@ObjectType("Checkpoint", { description: "A revision that is a good point to fork from or roll back to." })
class CheckpointType {
  @NonNull(() => Int, "The revision, which `atRevision` takes.") revision!: number;
  @NonNull(() => String, "What the checkpoint marks, such as `Before refund`.") label!: string;
}

@ObjectType("Message", { description: "Something that the user or the agent said." })
export class MessageType {
  @NonNull(() => Int, "The revision of the event that holds it.") revision!: number;
  @NonNull(() => MessageRoleEnum, "Who said it.") role!: string;
  @NonNull(() => DateTimeScalar, "When it was stored.") at!: number;
}

export const TaskConnection = connectionType("Task", () => TaskType, { counted: true });
export const MessageConnection = connectionType("Message", () => MessageType, { counted: false });
export const CheckpointConnection = connectionType("Checkpoint", () => CheckpointType, { counted: false });
