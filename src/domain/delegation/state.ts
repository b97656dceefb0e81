import type { EventOf, TaskEvent } from "../task/events.ts";
import { AT_ONCE, type ScheduledAction } from "../task/policy.ts";
import type { Task } from "../task/task.ts";
import type { Lineage } from "./events.ts";

export type NewChild = EventOf<"ChildRequested">["data"];

export type Child = (NewChild | EventOf<"ChildUndoRequested">["data"]) & {
  revision: number;
  created: boolean;
  recalled: boolean;
  /** Set once the call that waited for it has been withdrawn. */
  unwanted?: true;
};

export interface Delegation {
  lineage: Lineage | null;
  /** The deepest that this task's descendants may be. */
  maxDepth: number;
  /** The children that the task is waiting for. */
  children: readonly Child[];
  /** How many children the task has ever had. */
  count: number;
  informed: boolean;
}

export function initialDelegation({ data: { lineage, maxDepth } }: EventOf<"TaskStarted">): Delegation {
  return { lineage, maxDepth, children: [], count: 0, informed: false };
}

export function evolveDelegation(delegation: Delegation, event: TaskEvent): Delegation {
  const { children, count } = delegation;
  switch (event.type) {
    case "ChildRequested":
      return {
        ...delegation,
        count: count + 1,
        children: [...children, { ...event.data, revision: event.revision, created: false, recalled: false }],
      };
    case "ChildUndoRequested":
      return {
        ...delegation,
        children: [...children, { ...event.data, revision: event.revision, created: true, recalled: false }],
      };
    case "ChildCreated":
    case "ChildRecalled": {
      const change = { created: true, recalled: event.type === "ChildRecalled" };
      return {
        ...delegation,
        children: children.map((each) => (each.child === event.data.child ? { ...each, ...change } : each)),
      };
    }
    case "ToolCallWithdrawn":
      return {
        ...delegation,
        children: children.map((each) => (each.call === event.data.call ? { ...each, unwanted: true } : each)),
      };
    case "ChildEnded":
    case "ChildUndone":
      return { ...delegation, children: children.filter(({ child }) => child !== event.data.child) };
    case "TaskForked":
      return { ...delegation, lineage: null, children: [] };
    case "ParentInformed":
    case "CompensationRequested":
      return { ...delegation, informed: event.type === "ParentInformed" };
    default:
      return delegation;
  }
}

/** No transaction spans streams, so each action on a child or the parent stays scheduled until it is logged as done. */
export function delegationDuties(task: Task): ScheduledAction[] {
  const { children, lineage, informed } = task.delegation;
  if (!task.lifecycle.ending) {
    return children
      .filter(({ created, unwanted, recalled }) => (unwanted ? !recalled : !created))
      .map((child) => ({ kind: child.unwanted ? "recallChild" : "createChild", child, key: child.child, at: AT_ONCE }));
  }
  // The parent is charged once, so all that the child spent must be known by then.
  if (lineage && !informed && children.length === 0 && !task.undo.active && task.billing.unbilled.length === 0)
    return [{ kind: "informParent", at: AT_ONCE }];
  return children
    .filter(({ recalled }) => !recalled)
    .map((child) => ({ kind: "recallChild", child, key: child.child, at: AT_ONCE }));
}
