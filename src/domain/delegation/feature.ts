import { z } from "zod";
import type { FieldsOf } from "../log/event-type.ts";
import { usedAmounts, withSpending } from "../task/budget.ts";
import type { TaskEvent } from "../task/events.ts";
import type { Feature } from "../task/feature.ts";
import type { Task } from "../task/task.ts";
import { delegationEvents, type Lineage, lineageSchema } from "./events.ts";
import { type Child, type Delegation, delegationDuties, evolveDelegation, initialDelegation } from "./state.ts";

const startData = { lineage: lineageSchema.nullable(), maxDepth: z.int() };
const agentFields = { delegates: z.array(z.string()).default([]), maxDepth: z.int().default(1) };
type DelegationEvents = typeof delegationEvents;

declare module "../task/events.ts" {
  interface TaskEventTypes extends DelegationEvents {}
  interface StartData extends FieldsOf<typeof startData> {}
}
declare module "../task/task.ts" {
  interface Task {
    delegation: Delegation;
  }
}
declare module "../task/policy.ts" {
  interface Actions {
    createChild: { child: Child };
    recallChild: { child: Child };
    informParent: object;
  }
}
declare module "../agent/definition.ts" {
  interface AgentFields extends FieldsOf<typeof agentFields> {}
}
declare module "../agent/start.ts" {
  interface AgentStart {
    lineage?: Lineage;
  }
}

export const delegationFeature: Feature = {
  taskEvents: delegationEvents,
  addsFields: { TaskStarted: { data: startData }, AgentVersionRegistered: { content: agentFields } },
  startFields: ({ maxDepth }, { lineage = null }) => ({ data: { lineage, maxDepth } }),
  initialState: (started) => ({ delegation: initialDelegation(started), rootId: started.data.lineage?.root ?? null }),
  evolve: (task, event) => ({ delegation: evolveDelegation(task.delegation, event), ...changesToBudget(task, event) }),
  duties: delegationDuties,
  relativeIn({ type, data }) {
    if (type === "TaskStarted") return data.lineage?.parent;
    return type === "ChildRequested" ? data.child : undefined;
  },
  waitsFor: {
    CHILDREN: ({ delegation: { children } }) =>
      children.length > 0 && `children: ${children.map(({ agent }) => agent).join(", ")}`,
  },
};

function changesToBudget({ budget, lifecycle }: Task, event: TaskEvent): Partial<Task> | undefined {
  if (event.type === "ChildEnded") return { budget: withSpending(budget, event.data.usage) };
  if (event.type !== "ShareWithdrawn") return undefined;
  const { ancestor, measure } = event.data;
  const error = `No model is called, since the ${measure} budget of task ${ancestor} is spent. Raise this task's own to let it go on.`;
  return {
    lifecycle: { ...lifecycle, error },
    budget: { ...budget, limits: { ...budget.limits, [measure]: usedAmounts(budget)[measure] } },
  };
}
