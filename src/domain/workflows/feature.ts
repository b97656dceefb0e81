import { z } from "zod";
import { type Json, jsonObject } from "../core/json.ts";
import type { FieldsOf } from "../log/event-type.ts";
import { withSpending } from "../task/budget.ts";
import { withProgress } from "../task/claim.ts";
import type { TaskEvent } from "../task/events.ts";
import type { Feature } from "../task/feature.ts";
import type { Task } from "../task/task.ts";
import { waitsFor } from "../task/waits.ts";
import { workflowEvents } from "./events.ts";
import { WORKFLOW_WAITS, workflowSchedule } from "./policy.ts";
import { evolveWorkflow, initialWorkflow, type Workflow } from "./state.ts";

/** `checked` says whether the event's input is what the workflow's schema made of it. */
const startData = { workflow: z.object({ checked: z.boolean() }).optional() };
/** `input` is a JSON Schema, and `code` is a digest of the function's source. */
const agentFields = { workflow: z.object({ input: jsonObject.nullable(), code: z.string() }).optional() };
type WorkflowEvents = typeof workflowEvents;

declare module "../task/events.ts" {
  interface TaskEventTypes extends WorkflowEvents {}
  interface StartData extends FieldsOf<typeof startData> {}
}
declare module "../task/task.ts" {
  interface Task {
    workflow: Workflow | null;
  }
}
declare module "../agent/definition.ts" {
  interface AgentFields extends FieldsOf<typeof agentFields> {}
}
declare module "../agent/start.ts" {
  interface AgentStart {
    isChecked?: boolean;
    /** What a trigger was given for this run, which a workflow takes as its input if it has no other. */
    payload?: Json | undefined;
  }
}

/** A function in the user's code decides what the task does, in the place of the model's loop. */
export const workflowsFeature: Feature = {
  taskEvents: workflowEvents,
  addsFields: { TaskStarted: { data: startData }, AgentVersionRegistered: { content: agentFields } },
  startFields: ({ workflow }, { isChecked = false }) =>
    workflow ? { data: { workflow: { checked: isChecked } } } : {},
  initialState(started, { hasLoop }) {
    const workflow = initialWorkflow(started);
    return { workflow, hasLoop: hasLoop && !workflow };
  },
  evolve: (task, event) =>
    task.workflow
      ? { workflow: evolveWorkflow(task.workflow, event, task.calls), ...changesToTask(task, event) }
      : undefined,

  amendSchedule: workflowSchedule,
  waitsFor: WORKFLOW_WAITS,
  isDelayed: ({ workflow }) => Boolean(workflow?.suspended?.until),
  refusesMessage: (task) =>
    task.workflow && waitsFor(task, "INPUT").length === 0
      ? `Task ${task.id} is a workflow that has asked no question, so nothing would read a message. Send it a signal.`
      : undefined,
  hasBegun: ({ workflow }) => workflow !== null,
};

function changesToTask(task: Task, event: TaskEvent): Partial<Task> | undefined {
  switch (event.type) {
    case "StepRecorded":
      return {
        model: { ...task.model, steps: event.data.step },
        claim: withProgress(task.claim),
        budget: withSpending(task.budget, {
          steps: 1,
          inputTokens: 0,
          outputTokens: 0,
          costUsd: null,
          estimated: false,
        }),
      };
    case "ToolCallsRequested":
      return { model: { ...task.model, steps: event.data.step } };
    case "WorkflowReplayed":
      return { agentVersion: event.data.agentVersion };
    case "WorkflowContinued":
      return { agentVersion: event.data.agentVersion, claim: withProgress(task.claim) };
    case "WorkflowSuspended":
      return event.data.spent.includes("cap") ? undefined : { billing: { ...task.billing, cap: null } };
    case "WorkflowReturned":
      return { verification: { ...task.verification, resultRevision: event.revision } };
    default:
      return undefined;
  }
}
