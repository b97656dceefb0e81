import { Field, Float, ID, Int, ObjectType } from "type-graphql";
import { connectionType } from "../core/connection.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { ForkToolsEnum, MessageRoleEnum, PriorityEnum, TaskKindEnum, TaskStatusEnum, WaitReasonEnum } from "./enums.ts";

@ObjectType("Fork", { description: "Where a fork left its parent." })
class ForkType {
  @Field(() => ID, { description: "The task that it was forked from." }) parentId!: string;
  @Field(() => Int, { description: "The last revision that they share." }) revision!: number;
  @Field(() => ForkToolsEnum, { description: "What it does about tool calls." }) tools!: string;
}

@ObjectType("Task", { description: "One piece of work for an agent, as of one revision." })
export class TaskType {
  @Needs("follow")
  @Field(() => ID, { description: "Unique in the log." })
  id!: string;

  @Needs("follow")
  @Field(() => String, { description: "The agent's name in the config." })
  agent!: string;

  @Needs("inspect")
  @Field(() => String, { description: "The digest of the agent definition that the task began with, and keeps." })
  agentVersion!: string;

  @Needs("follow")
  @Field(() => TaskStatusEnum, { description: "Where it stands." })
  status!: string;

  @Needs("follow")
  @Field(() => [WaitReasonEnum], { description: "A running task can wait too, when one of its parallel calls does." })
  waitingFor!: string[];

  @Needs("follow")
  @Field(() => Int, { description: "The revision of its last event." })
  revision!: number;

  @Needs("follow")
  @Field(() => Int, {
    nullable: true,
    description: "Names the open `question`. Pass it to `sendMessage` with the answer.",
  })
  questionRevision!: number | null;

  @Needs("follow")
  @Field(() => Boolean, { description: "Whether it was started as a conversation." })
  conversation!: boolean;

  @Needs("inspect")
  @Field(() => PriorityEnum, { description: "Its place in the queue." })
  priority!: string;

  @Needs("inspect")
  @Field(() => String, { nullable: true, description: "Its state in a few lines, as the model is shown it." })
  stateBar!: string;

  @Needs("inspect")
  @Field(() => String, { nullable: true, description: "The stage that it is in, or ended in." })
  stage!: string | null;

  @Needs("inspect")
  @Field(() => String, { nullable: true, description: "The trigger that started it." })
  trigger!: string | null;

  @Needs("inspect") @Field(() => TaskKindEnum, { description: "Whether it really ran." }) kind!: string;
  @Needs("inspect") @Field(() => ForkType, { nullable: true, description: "Set on a fork." }) fork!: ForkType | null;

  @Needs("follow")
  @Field(() => DateTimeScalar, {
    nullable: true,
    description: "When its sleep ends, its wait times out, or the spend cap that holds it begins anew.",
  })
  wakesAt!: number | null;

  @Needs("follow")
  @Field(() => DateTimeScalar, { description: "The time of its first event." })
  createdAt!: number;

  @Needs("follow")
  @Field(() => DateTimeScalar, { description: "The time of its last event." })
  updatedAt!: number;
}

@ObjectType("Usage", {
  description: "A step is one model reply with the tool calls it asked for. Children that have ended are included.",
})
export class UsageType {
  @Field(() => Int, { description: "Model replies so far." })
  steps!: number;

  @Field(() => Float, { description: "Tokens sent to models." })
  inputTokens!: number;

  @Field(() => Float, { description: "Tokens written by models, reasoning included." })
  outputTokens!: number;

  @Field(() => Float, { description: "Input and output together." })
  totalTokens!: number;

  @Field(() => Float, {
    nullable: true,
    description: "Null when the model has no price and the provider gave no cost.",
  })
  costUsd!: number | null;

  @Field(() => Float, { description: "Time held by a worker." })
  seconds!: number;

  @Field(() => Boolean, { description: "Whether a provider gave no token counts, so that some are estimates." })
  estimated!: boolean;
}

@ObjectType("Budget", { description: "A task's limits. Null means none." })
export class BudgetType {
  @Field(() => Int, { nullable: true, description: "Model replies." })
  steps!: number | null;

  @Field(() => Float, { nullable: true, description: "Input and output tokens." })
  tokens!: number | null;

  @Field(() => Float, { nullable: true, description: "US dollars." })
  usd!: number | null;

  @Field(() => Int, { nullable: true, description: "Time held by a worker." })
  seconds!: number | null;
}

@ObjectType("Checkpoint", { description: "A revision worth returning to." })
class CheckpointType {
  @Field(() => Int, { description: "Pass it as `atRevision`." })
  revision!: number;

  @Field(() => String, { description: "Such as `Before refund`." })
  label!: string;
}

@ObjectType("Message", { description: "Something that the user or the agent said." })
export class MessageType {
  @Field(() => Int, { description: "The revision of the event that holds it." })
  revision!: number;

  @Field(() => MessageRoleEnum, { description: "Who said it." })
  role!: string;

  @Field(() => DateTimeScalar, { description: "When it was stored." })
  at!: number;
}

@ObjectType("TokenDelta", { description: "A piece of a reply that is still being written." })
export class TokenDeltaType {
  @Field(() => ID, { description: "The task." })
  taskId!: string;

  @Field(() => Int, { description: "The revision of the `ModelRequested` event. A new one begins a new reply." })
  revision!: number;

  @Field(() => String, { description: "Text to add to what came before." })
  text!: string;
}

export const TaskConnection = connectionType("Task", () => TaskType, { counted: true });
export const MessageConnection = connectionType("Message", () => MessageType, { counted: false });
export const CheckpointConnection = connectionType("Checkpoint", () => CheckpointType, { counted: false });
