import type { JsonObject } from "../core/json.ts";
import { singleLine } from "../core/text.ts";
import { type Budget, capsByTool, withSpending } from "../task/budget.ts";
import { withProgress } from "../task/claim.ts";
import type { TaskEvent } from "../task/events.ts";
import type { Feature } from "../task/feature.ts";
import { errorIn } from "../task/lifecycle.ts";
import type { Task } from "../task/task.ts";
import { evolveToolLists, NO_TOOL_LISTS, type ToolLists } from "./account-tools.ts";
import { type Billing, billedUsageOf, evolveBilling, NO_BILLING, overdueBilling } from "./billing.ts";
import { evolveContext, NEW_CONTEXT, type PromptContext } from "./context.ts";
import { answerToQuestion, type Conversation, evolveConversation, initialConversation } from "./conversation.ts";
import { agentEvents } from "./definition.ts";
import { agentTaskEvents } from "./events.ts";
import { evolveFields, fieldsText } from "./fields.ts";
import { evolveFindings, type Findings, findingsText, NO_FINDINGS } from "./findings.ts";
import { evolveModel, initialModel, type ModelState } from "./model.ts";
import { reasonToRefuseCall } from "./model-requests.ts";
import { evolvePlan, NO_PLAN, type Plan, planText } from "./plan.ts";
import { AGENT_WAITS, nextAgentStep } from "./policy.ts";
import { capText } from "./spend-cap.ts";
import { evolveStages, initialStages, type Stages, stageText } from "./stages.ts";
import { agentForkFields, agentStartFields } from "./start.ts";
import { evolveVerification, initialVerification, type Verification } from "./verification.ts";

type AgentTaskEvents = typeof agentTaskEvents;

declare module "../task/events.ts" {
  interface TaskEventTypes extends AgentTaskEvents {}
}

declare module "../task/task.ts" {
  interface Task {
    /** Whether the model's loop decides what the task does. A feature that decides in its place turns this off. */
    hasLoop: boolean;
    conversation: Conversation;
    model: ModelState;
    billing: Billing;
    context: PromptContext;
    toolLists: ToolLists;
    plan: Plan;
    findings: Findings;
    /** The agent's own state fields. */
    fields: JsonObject;
    stages: Stages;
    verification: Verification;
  }
}

/** The model's loop, on top of a task. */
export const agentFeature: Feature = {
  events: agentEvents,
  taskEvents: agentTaskEvents,
  addsFields: { TaskStarted: agentStartFields, TaskForked: agentForkFields },

  initialState: (started, { budget }) => ({
    hasLoop: true,
    conversation: initialConversation(started),
    model: initialModel(started),
    billing: NO_BILLING,
    context: NEW_CONTEXT,
    toolLists: NO_TOOL_LISTS,
    plan: NO_PLAN,
    findings: NO_FINDINGS,
    fields: {},
    stages: initialStages(started),
    verification: initialVerification(started),
    budget: { ...budget, stepsPerTurn: started.data.conversation ? (started.data.budget.stepsPerTurn ?? null) : null },
  }),

  evolve: (task, event) => ({
    conversation: evolveConversation(task.conversation, event),
    model: evolveModel(task.model, event),
    billing: evolveBilling(task.billing, event),
    context: evolveContext(task, event),
    toolLists: evolveToolLists(task.toolLists, event),
    plan: evolvePlan(task.plan, event),
    findings: evolveFindings(task.findings, event, task.calls),
    fields: evolveFields(task.fields, event),
    stages: evolveStages(task.stages, event),
    verification: evolveVerification(task.verification, event),
    budget: withModelCost(task.budget, event),
    ...changesToCore(task, event),
  }),

  duties: overdueBilling,
  nextStep: nextAgentStep,
  waitsFor: AGENT_WAITS,
  answerTo: answerToQuestion,
  isDelayed: ({ model, billing }) => model.retryAt !== null || billing.cap !== null,
  refusesCall: reasonToRefuseCall,

  stateBar: {
    progress: [
      ({ stages }) => ["Stage", stageText(stages)],
      ({ plan }) => ["Phase", plan.phase && singleLine(plan.phase, 400)],
      ({ plan }, _now, maxBytes) => ["Plan", planText(plan, maxBytes)],
      ({ findings }, _now, maxBytes) => ["Confirmed facts", findingsText(findings, true, maxBytes)],
      ({ findings }, _now, maxBytes) => ["Hypotheses", findingsText(findings, false, maxBytes)],
      ({ fields }, _now, maxBytes) => ["Fields", fieldsText(fields, maxBytes)],
    ],
    warnings: [
      ({ model }) => [
        "Repeats",
        model.repeats > 1 ? `the same call gave the same result ${model.repeats} times` : null,
      ],
    ],
  },
};

function withModelCost(budget: Budget, event: TaskEvent): Budget {
  const billed = billedUsageOf(event);
  return billed ? withSpending(budget, { ...billed.usage, steps: Number(event.type === "ModelReplied") }) : budget;
}

function changesToCore({ lifecycle, claim, budget }: Task, event: TaskEvent): Partial<Task> | undefined {
  switch (event.type) {
    case "ModelReplied":
    case "SummaryWritten":
      return {
        claim: withProgress(claim),
        lifecycle: lifecycle.error === null ? lifecycle : { ...lifecycle, error: null },
      };
    case "ModelFailed":
      return { claim: withProgress(claim), lifecycle: { ...lifecycle, error: errorIn(event.content) } };
    case "SpendCapReached":
      return { lifecycle: { ...lifecycle, error: `No model is called, since ${capText(event.data)}.` } };
    case "VerificationFailed":
    case "StageFailed":
      return { lifecycle: { ...lifecycle, callError: errorIn(event.content) } };
    case "AgentVersionResolved":
      return { agentVersion: event.data.agentVersion, budget: { ...budget, caps: capsByTool(event.data.caps) } };
    default:
      return undefined;
  }
}
