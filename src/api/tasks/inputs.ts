import { Field, Float, ID, InputType, Int } from "type-graphql";
import type { Priority, WaitReason } from "../../domain/task/events.ts";
import type { TaskKind } from "../../domain/task/fork.ts";
import type { TaskStatus } from "../../domain/task/status.ts";
import { DateTimeScalar, JsonScalar, Optional } from "../core/scalars.ts";
import { PriorityEnum, TaskKindEnum, TaskStatusEnum, WaitReasonEnum } from "./enums.ts";

@InputType({ description: "What a new task is." })
export class StartTaskInput {
  @Field(() => String, { description: "An agent's name in the config." })
  agent!: string;

  @Field(() => String, { description: "What to do. It is the first user message." })
  goal!: string;

  @Field(() => String, {
    nullable: true,
    description: "The end user that the task is about. Its text is sealed under their key.",
  })
  subject?: string | null;

  @Field(() => JsonScalar, {
    nullable: true,
    description: "Trusted values for tools and approval rules. The model neither sees nor sets them.",
  })
  context?: unknown;

  @Field(() => Boolean, {
    nullable: true,
    description: "A reply then waits for the next message instead of completing the task.",
  })
  conversation?: boolean | null;

  @Field(() => PriorityEnum, { nullable: true, description: "Default: NORMAL." })
  priority?: Priority | null;

  @Field(() => String, {
    nullable: true,
    description: "From one actor and for one subject, the same key gives the same task; with other input, CONFLICT.",
  })
  idempotencyKey?: string | null;
}

@InputType({ description: "New absolute limits. Time spent waiting does not count toward seconds." })
export class BudgetInput {
  @Field(() => Int, { nullable: true, description: "Model replies." })
  steps?: number | null;

  @Field(() => Float, { nullable: true, description: "Input and output tokens." })
  tokens?: number | null;

  @Field(() => Float, { nullable: true, description: "US dollars." })
  usd?: number | null;

  @Field(() => Int, { nullable: true, description: "Time held by a worker." })
  seconds?: number | null;
}

@InputType({ description: "A task must meet every condition that is given." })
export class TaskFilter {
  @Field(() => String, { nullable: true, description: "Of this agent." })
  agent?: string | null;

  @Field(() => [TaskStatusEnum], { nullable: true, description: "In any of these." })
  status?: TaskStatus[] | null;

  @Field(() => String, { nullable: true, description: "About this subject." })
  subject?: string | null;

  @Field(() => String, { nullable: true, description: "Started by this trigger." }) trigger?: string | null;

  @Optional(() => [TaskKindEnum], "Of any of these.") kind?: TaskKind[] | null;

  @Optional(() => WaitReasonEnum, "Waiting for this.") waitingFor?: WaitReason | null;

  @Optional(() => Boolean, "With a question open, or with none.") asking?: boolean | null;

  @Optional(() => Boolean, "With a tool call that is FAILED, or with none.") hasFailedCalls?: boolean | null;

  @Optional(() => String, "With a call to this tool that is FAILED.") failedTool?: string | null;

  @Optional(() => ID, "Forks of this task.") forkOf?: string | null;

  @Field(() => DateTimeScalar, { nullable: true, description: "Created at or after this." })
  since?: Date | null;

  @Field(() => DateTimeScalar, { nullable: true, description: "Created before this." })
  until?: Date | null;
}
