import { z } from "zod";
import type { AgentDefinition } from "../agent/definition.ts";
import { startAgentTask } from "../agent/start.ts";
import { reviewEvents } from "../agent/verification.ts";
import { asUuid, sha256 } from "../core/digest.ts";
import { badInput } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import { json } from "../core/json.ts";
import type { Instant } from "../core/time.ts";
import { ownershipOf } from "../log/owner.ts";
import { usedAmounts } from "../task/budget.ts";
import { type BudgetLimits, MEASURES, type Measure } from "../task/budget-limits.ts";
import type { BuiltinSpec } from "../task/builtin.ts";
import { type KnownOutcome, type Outcome, recordOutcome } from "../task/call-attempts.ts";
import { findCall } from "../task/call-ids.ts";
import type { Call } from "../task/calls.ts";
import type { NewTaskEvent } from "../task/events.ts";
import type { InlineCall } from "../task/inline-calls.ts";
import { cancelTask } from "../task/lifecycle.ts";
import type { Start } from "../task/start.ts";
import { type Command, rootOf, type Task } from "../task/task.ts";
import { compensateTask } from "../task/undo.ts";
import { beginWait } from "../task/wait-tools.ts";
import type { Child, NewChild } from "./state.ts";

/** The model is shown this schema with its own agent's delegates listed in it. */
export const DELEGATE: BuiltinSpec<{ agent: string; goal?: string; input?: Json }> = {
  description:
    "Hand a piece of work to another agent, and get its answer. It sees only the goal. Several calls in one reply run in parallel.",
  input: z
    .strictObject({ agent: z.string(), goal: z.string().trim().min(1).optional(), input: json.optional() })
    .refine(({ goal, input }) => goal !== undefined || input !== undefined, {
      path: ["goal"],
      error: "this is required",
    }),
  reach: "world",
  effect: "idempotent",
  tailored: true,
};

/** An agent definition that is stored in the log, with its version. */
export interface RegisteredAgent {
  definition: AgentDefinition;
  version: string;
}

/** The id is derived, so that a child that is created again after a crash is the same child. */
export function childIdOf(parent: string, call: string): string {
  return asUuid(sha256(JSON.stringify(["child", parent, call])));
}

export const delegate =
  (call: Call, agent: RegisteredAgent): InlineCall =>
  (task) => {
    const { lineage, maxDepth } = task.delegation;
    if ((lineage?.depth ?? 0) >= maxDepth)
      throw badInput(`Tasks may be delegated only ${maxDepth} deep. Do this work yourself.`);
    const undecided = task.calls.filter(
      (other) => other.tool === call.tool && (other.status === "PENDING" || other.status === "AWAITING_APPROVAL"),
    );
    // The budget is split into one share for this call, one for each parallel call, and one for the parent's next
    // steps.
    const limits = shareOf(task, agent.definition.budget.limits, undecided.length + 2);
    if (agent.definition.workflow && task.hasLoop) limits.steps = agent.definition.budget.limits.steps;
    const lacking = MEASURES.filter((measure) => (limits[measure] ?? 1) <= 0);
    if (lacking.length > 0) throw badInput(`Too little of the budget is left to delegate: ${lacking.join(", ")}.`);
    return {
      events: [
        childRequested(childIdOf(task.id, call.id), call.id, agent, limits),
        beginWait(call.id, { reason: "CHILDREN" }),
      ],
    };
  };

export const requestReview =
  (reviewer: RegisteredAgent): Command =>
  (task) => {
    const limits = shareOf(task, reviewer.definition.budget.limits, 1);
    // A share of less than one second rounds down to zero, which would let the reviewer do nothing.
    if (limits.seconds === 0) limits.seconds = 1;
    return [childRequested(childIdOf(task.id, `review ${task.revision}`), null, reviewer, limits)];
  };

function childRequested(
  child: string,
  call: string | null,
  { definition, version }: RegisteredAgent,
  limits: BudgetLimits,
): NewTaskEvent {
  return {
    type: "ChildRequested",
    data: { child, call, agent: definition.name, agentVersion: version, limits },
    content: null,
  };
}

/** Gives one of `shares` equal parts of the budget that is neither spent nor reserved, up to the child's limits. */
function shareOf({ budget, delegation }: Task, own: BudgetLimits, shares: number): BudgetLimits {
  const spent = usedAmounts(budget);
  const limits = { ...own };
  for (const measure of MEASURES) {
    const limit = budget.limits[measure];
    if (limit === null) continue;
    const reserved = delegation.children.reduce(
      (sum, child) => sum + (("limits" in child && child.limits[measure]) || 0),
      0,
    );
    const share = (limit - spent[measure] - reserved) / shares;
    limits[measure] = Math.min(own[measure] ?? Infinity, measure === "usd" ? share : Math.floor(share));
  }
  return limits;
}

/** Builds the child's first event. For approvals, the child counts as started by whoever started its parent. */
export function startChild(
  parent: Task,
  child: NewChild,
  agent: AgentDefinition,
  given: Pick<Start, "goal" | "input" | "context">,
  now: Instant,
) {
  const { lineage, maxDepth } = parent.delegation;
  const inherited = { ...agent, budget: { ...agent.budget, limits: child.limits }, maxDepth };
  return startAgentTask(
    parent.features,
    inherited,
    {
      ...given,
      id: child.child,
      agentVersion: child.agentVersion,
      ...ownershipOf(parent),
      priority: parent.priority,
      conversation: false,
      idempotencyKey: null,
      lineage: { parent: parent.id, root: rootOf(parent), depth: (lineage?.depth ?? 0) + 1 },
    },
    { now, actor: { id: "perdure:delegation", onBehalfOf: parent.startedBy } },
  );
}

/** A delegation is undone by asking the child to undo its own calls. */
export const undoDelegation =
  (call: Call, { id, agent, undo }: Task): InlineCall =>
  () => {
    const data = { child: id, call: call.id, agent, round: undo.active ? undo.round : undo.round + 1 };
    return {
      events: [{ type: "ChildUndoRequested", data, content: null }, beginWait(call.id, { reason: "CHILDREN" })],
    };
  };

/** Runs on a child that is no longer waited for: it cancels the child, or starts the undo that the parent asked for. */
export const recallChild =
  (child: Child): Command =>
  (task, moment) => {
    if ("round" in child) return task.undo.round < child.round ? compensateTask(null)(task, moment) : [];
    return task.lifecycle.ending
      ? []
      : cancelTask(child.unwanted ? "Its parent task no longer waits for it." : "Its parent task was cancelled.")(
          task,
          moment,
        );
  };

export const recordChildChange =
  (type: "ChildCreated" | "ChildRecalled", id: string): Command =>
  ({ delegation }) => {
    const child = delegation.children.find((each) => each.child === id);
    return child && !(type === "ChildCreated" ? child.created : child.recalled)
      ? [{ type, data: { child: id }, content: null }]
      : [];
  };

export interface ChildReport {
  child: Task;
  /** The child's result, or else its last reply. */
  answer: Json;
  /** How many of the child's calls are not undone. */
  notUndone: number;
  /** If the child did not complete, a line for each of its irreversible calls that is not undone. */
  done?: string;
}

/** Runs on the parent, and records how a child ended or finished undoing. */
export const recordChildReport =
  ({ child: ended, answer, notUndone, done }: ChildReport): Command =>
  (task, moment) => {
    const child = task.delegation.children.find((each) => each.child === ended.id);
    const { ending, error } = ended.lifecycle;
    if (!child || !ending || ended.undo.active) return [];
    const settle = (call: string, outcome: Outcome) =>
      recordOutcome({ call, attempt: findCall(task, call)?.attempt ?? 0, outcome, retries: 0 })(task, moment);
    if ("round" in child) {
      if (ended.undo.round < child.round) return [];
      const left = {
        kind: "failed",
        message: `Calls of the child task ${ended.id} that were not undone: ${notUndone}.`,
      } as const;
      return [
        { type: "ChildUndone", data: { child: ended.id }, content: null },
        ...settle(
          child.call,
          notUndone > 0 ? left : { kind: "succeeded", result: "The child task's calls were undone." },
        ),
      ];
    }
    const { toolCalls, ...usage } = ended.budget.usage;
    // An agent's limit of steps bounds its model's loop, which the steps of a workflow are no part of.
    if (ended.workflow && task.hasLoop) usage.steps = 0;
    const message = `The ${child.agent} task ${ending === "FAILED" ? "failed" : "was cancelled"}${error ? `: ${error}` : "."}`;
    const before = done ? `\nBefore that it made these calls, which are not undone:${done}` : "";
    const outcome: KnownOutcome =
      ending === "COMPLETED" ? { kind: "succeeded", result: answer } : { kind: "failed", message: message + before };
    return [
      { type: "ChildEnded", data: { child: ended.id, ending, usage }, content: null },
      ...(child.call === null ? reviewEvents(task, outcome) : settle(child.call, outcome)),
    ];
  };

export const recordParentInformed =
  (round: number): Command =>
  ({ delegation, undo }) =>
    delegation.informed || undo.round !== round ? [] : [{ type: "ParentInformed", data: {}, content: null }];

export const withdrawShare =
  (ancestor: string, measure: Measure): Command =>
  () => [{ type: "ShareWithdrawn", data: { ancestor, measure }, content: null }];
