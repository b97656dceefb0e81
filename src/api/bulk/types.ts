import { ArgsType, ID, Int, ObjectType } from "type-graphql";
import type { BulkKind, BulkStatus, TaskOutcome } from "../../domain/bulk/bulk-action.ts";
import { connectionType } from "../core/connection.ts";
import { enumType, NonNull, Nullable } from "../core/decorators.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { BudgetInput, TaskFilter } from "../tasks/inputs.ts";

const BulkKindEnum = enumType<BulkKind>("BulkActionKind", "What a bulk action does to each of its tasks.", {
  RESUME: "`resumeTask`. A filter with no `status` or `waitingFor` matches paused tasks.",
  PAUSE: "`pauseTask`. A filter with no `status` matches the open tasks that are not paused.",
  CANCEL: "`cancelTask`. A filter with no `status` matches open tasks.",
  RAISE_BUDGET: "`raiseBudget`, but it lowers no limit. A filter with no `status` matches open tasks.",
  UPGRADE: "`upgradeTask`. A filter with no `status` matches open tasks. Those that are never upgraded are skipped.",
  RETRY: "`retryTask`. Unless the filter says otherwise, it matches real, failed tasks that have not been retried.",
});

const BulkStatusEnum = enumType<BulkStatus>("BulkActionStatus", "The status of a bulk action.", {
  RUNNING: "It has tasks left.",
  STOPPING: "It has been told to stop, and is finishing the tasks that it has in hand.",
  DONE: "It has dealt with every task, although it may not have changed them all.",
  STOPPED: "It was stopped, or its subject or tenant was erased, before it had dealt with every task.",
});

const OutcomeEnum = enumType<TaskOutcome["outcome"]>("BulkOutcome", "What a bulk action does to one task.", {
  CHANGED: "The task takes the command.",
  SKIPPED: "The task needs no change, or no longer matches the filter.",
  FAILED: "The task refuses the command, or cannot be read.",
});

@ArgsType()
export class BulkArgs {
  @NonNull(() => BulkKindEnum, "What is done to each task.") kind!: BulkKind;
  @Nullable(() => TaskFilter, "Selects the tasks.") filter?: TaskFilter | null;
  @Nullable(() => Boolean, "Must be true if the filter has no condition but `tenant`.") all?: boolean | null;
  @Nullable(() => BudgetInput, "The new limits, for RAISE_BUDGET.") budget?: BudgetInput | null;
  @Nullable(() => String, "What each task records as its error, for CANCEL.") reason?: string | null;
  @Nullable(() => String, "Where a task goes on if the deployed version lacks its stage, for UPGRADE.")
  stage?: string | null;
}

@ObjectType("BulkTaskOutcome", { description: "What a bulk action did, or would do, to one task." })
class OutcomeType {
  @NonNull(() => ID, "The task.") taskId!: string;
  @NonNull(() => OutcomeEnum, "Whether the task is changed.") outcome!: string;
  @Nullable(() => String, "Why it is not changed.") message!: string | null;
}

export const OutcomeConnection = connectionType("BulkTaskOutcome", () => OutcomeType, { counted: true });

@ObjectType("BulkAction", { description: "One command for each task that matched a filter when the action began." })
export class BulkActionType {
  @NonNull(() => ID, "The action's id.") id!: string;
  @NonNull(() => BulkKindEnum, "What it does to each task.") kind!: string;
  @NonNull(() => BulkStatusEnum, "Its status.") status!: string;
  @NonNull(() => Int, "How many tasks it selected.") total!: number;
  @NonNull(() => Int, "How many of them it has changed.") changed!: number;
  @NonNull(() => Int, "How many needed no change, or no longer matched the filter.") skipped!: number;
  @NonNull(() => Int, "How many refused the command, or could not be read.") failed!: number;
  @NonNull(() => DateTimeScalar, "When it began.") startedAt!: number;
  @Nullable(() => DateTimeScalar, "When it ended.") endedAt!: number | null;
}

export const BulkActionConnection = connectionType("BulkAction", () => BulkActionType, { counted: true });
