import type { Variation } from "../agent/variation.ts";
import { isCallEvent, isOpen } from "../task/calls.ts";
import type { EventOf, TaskEvent } from "../task/events.ts";
import type { Task } from "../task/task.ts";

export interface Workflow {
  /** How often the code has started afresh. */
  round: number;
  /** How many of the latest rounds have asked for nothing. */
  idleRounds: number;
  /** The revision that holds this round's input, after which a replay begins. It is null until the input is checked. */
  since: number | null;
  /** The revision of the last event that the code asked for. */
  askedUpTo: number;
  /** The keys of the changes that this round has taken. */
  changes: readonly string[];
  /** Whether the open calls must wait until the code has been replayed. */
  needsReplay: boolean;
  suspended: EventOf<"WorkflowSuspended">["data"] | null;
  /** The revision at which the latest claim or round began. A step that began before it is not recorded. */
  epoch: number;
  /** Whether a fork has changed the input or an outcome, on which later steps may depend. */
  isEdited: boolean;
  variation: Pick<Variation, "models" | "toolNames">;
}

export function initialWorkflow({ data }: EventOf<"TaskStarted">): Workflow | null {
  if (!data.workflow) return null;
  const since = data.workflow.checked ? 0 : null;
  return {
    round: 0,
    idleRounds: 0,
    isEdited: false,
    since,
    askedUpTo: 0,
    changes: [],
    needsReplay: false,
    suspended: null,
    epoch: 0,
    variation: data.variation,
  };
}

/** `calls` are the task's calls after the event. */
export function evolveWorkflow(workflow: Workflow, event: TaskEvent, calls: Task["calls"]): Workflow {
  const { revision } = event;
  const how =
    event.type === "StepRecorded" ? event.data.supplied?.how : event.type === "ToolCallReplayed" && event.data.how;
  if (how === "edited" && !workflow.isEdited) return evolveWorkflow({ ...workflow, isEdited: true }, event, calls);
  switch (event.type) {
    case "StepRecorded":
    case "ToolCallsRequested":
    case "ModelRequested":
    case "WorkflowReturned":
      return { ...workflow, askedUpTo: revision };
    case "WorkflowInputChecked":
      return { ...workflow, since: revision };
    case "WorkflowChangeTaken":
      return { ...workflow, changes: [...workflow.changes, event.data.key] };
    case "WorkflowContinued": {
      const idleRounds = workflow.askedUpTo > (workflow.since ?? 0) ? 0 : workflow.idleRounds + 1;
      return { ...workflow, idleRounds, round: workflow.round + 1, since: revision, epoch: revision, changes: [] };
    }
    case "WorkflowSuspended":
      return { ...workflow, suspended: event.data };
    case "WorkflowReplayed":
      return { ...workflow, needsReplay: false, suspended: null };
    case "TaskClaimed":
      return { ...workflow, needsReplay: calls.some(isOpen), epoch: revision };
    case "TaskResumed":
      return { ...workflow, needsReplay: calls.some(isOpen), suspended: null, idleRounds: 0 };
    case "TaskForked": {
      const { editsGoal, afresh, variation } = event.data;
      const varied = { ...(!afresh && workflow.variation), ...variation };
      return {
        ...workflow,
        since: editsGoal ? null : workflow.since,
        isEdited: editsGoal,
        suspended: null,
        variation: varied,
      };
    }
    case "BudgetRaised":
    case "ChildEnded":
    case "CredentialWaitEnded":
    case "ModelAbandoned":
      return { ...workflow, suspended: null };
    default: {
      const endsCall =
        workflow.suspended && isCallEvent(event) && calls.some((call) => call.id === event.data.call && !isOpen(call));
      return endsCall ? { ...workflow, suspended: null } : workflow;
    }
  }
}

export function workflowOf({ id, workflow }: Task): Workflow {
  if (!workflow) throw new Error(`Task ${id} is not a workflow.`);
  return workflow;
}
