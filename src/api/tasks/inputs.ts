import { Float, ID, InputType, Int } from "type-graphql";
import { CAUSES, type Priority, type WaitReason } from "../../domain/task/events.ts";
import type { TaskKind } from "../../domain/task/fork.ts";
import type { TaskStatus } from "../../domain/task/status.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";
import { TenantField } from "../core/tenancy.ts";
import { PriorityEnum, TaskKindEnum, TaskStatusEnum, WaitReasonEnum } from "./enums.ts";

@InputType({ description: "What a new task is to do, and for whom." })
export class StartTaskInput {
  @TenantField() tenant?: string | null;
  @NonNull(() => String, "The name of an agent or a workflow in the config.") agent!: string;
  @Nullable(() => String, "What the agent is to do. It is the first user message. It is optional if `input` is given.")
  goal?: string | null;
  @Nullable(() => JsonScalar, "What a workflow's function is given. An agent is shown it as data.") input?: unknown;

  @Nullable(() => [ID], "The files that come with the goal, by the ids that `POST /files` gave.")
  attachments?: string[] | null;
  @Nullable(() => String, "The end user that the task is about. Its text is encrypted under their key.")
  subject?: string | null;
  @Nullable(() => JsonScalar, "Trusted values for tools and approval rules. The model neither sees nor sets them.")
  context?: unknown;
  @Nullable(() => Boolean, "If true, the task waits for the next message after a reply, instead of completing.")
  conversation?: boolean | null;
  @Nullable(
    () => String,
    "The caller's own name for a conversation with this agent and subject. The first start creates its task, and each later one sends `goal` to that task as a message.",
  )
  thread?: string | null;
  @Nullable(() => PriorityEnum, "The task's priority in the queue. Default: NORMAL.") priority?: Priority | null;
  @Nullable(
    () => String,
    "Repeating a key, as one actor and for one subject, returns the same task, or fails with CONFLICT if the input differs.",
  )
  idempotencyKey?: string | null;
}

@InputType({ description: "New absolute limits. Time spent waiting does not count toward seconds." })
export class BudgetInput {
  @Nullable(() => Int, "The most model replies.") steps?: number | null;
  @Nullable(() => Float, "The most input and output tokens together.") tokens?: number | null;
  @Nullable(() => Float, "The most cost, in US dollars.") usd?: number | null;
  @Nullable(() => Int, "The most time for which a worker may hold the task.") seconds?: number | null;
}

@InputType({ description: "A task must meet every condition that is given." })
export class TaskFilter {
  @TenantField() tenant?: string | null;
  @Nullable(() => String, "Matches the tasks of this agent.") agent?: string | null;
  @Nullable(() => String, "Matches the tasks that are on this version of an agent.") agentVersion?: string | null;
  @Nullable(() => [TaskStatusEnum], "Matches any of these statuses.") status?: TaskStatus[] | null;
  @Nullable(() => String, "Matches tasks about this subject.") subject?: string | null;
  @Nullable(() => String, "Matches tasks that this trigger started.") trigger?: string | null;
  @Nullable(() => [TaskKindEnum], "Matches any of these kinds.") kind?: TaskKind[] | null;
  @Nullable(() => WaitReasonEnum, "Matches tasks that wait for this.") waitingFor?: WaitReason | null;
  @Nullable(() => Boolean, "Matches tasks that have an open question, or that have none.") asking?: boolean | null;
  @Nullable(() => Boolean, "Matches tasks that have paused themselves and need a person, or all others.")
  pausedItself?: boolean | null;
  @Nullable(() => String, `Matches tasks that failed or paused themselves for this cause: ${CAUSES.join(", ")}.`)
  cause?: string | null;
  @Nullable(() => Boolean, "Matches failed tasks that have been retried, or all others.") retried?: boolean | null;
  @Nullable(() => Boolean, "Matches tasks that have a FAILED tool call, or that have none.")
  hasFailedCalls?: boolean | null;
  @Nullable(() => String, "Matches tasks that have a FAILED call to this tool.") failedTool?: string | null;
  @Nullable(() => ID, "Matches the forks of this task.") forkOf?: string | null;
  @Nullable(() => DateTimeScalar, "Matches tasks created at or after this time.") since?: Date | null;
  @Nullable(() => DateTimeScalar, "Matches tasks created before this time.") until?: Date | null;
  @Nullable(() => DateTimeScalar, "Matches tasks whose last event is at or after this time.")
  updatedSince?: Date | null;
  @Nullable(() => DateTimeScalar, "Matches tasks whose last event is before this time.") updatedUntil?: Date | null;
}
