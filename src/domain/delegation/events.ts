import { z } from "zod";
import { eventType, noContent } from "../log/event-type.ts";
import { limitsSchema, MEASURES, spendingSchema } from "../task/budget-limits.ts";
import { ENDINGS } from "../task/events.ts";

export const lineageSchema = z.object({
  parent: z.string(),
  root: z.string(),
  /** A child of the root task has depth 1. */
  depth: z.int(),
});

export type Lineage = z.infer<typeof lineageSchema>;

const ofChild = z.object({ child: z.string() });

export const delegationEvents = {
  /** The intent to create a child, and the budget that is set aside for it. A reviewer has no call. */
  ChildRequested: eventType(
    ofChild.extend({ call: z.string().nullable(), agent: z.string(), agentVersion: z.string(), limits: limitsSchema }),
    noContent,
    {
      says: ({ agent, call }) =>
        call === null ? `The agent ${agent} was asked to review the answer.` : `The task delegated to ${agent}.`,
    },
  ),
  ChildCreated: eventType(ofChild, noContent, { says: () => "The child task was created.", minor: true }),
  /** The intent to have an ended child undo its calls. `round` is the round of its compensation that is waited for. */
  ChildUndoRequested: eventType(ofChild.extend({ call: z.string(), agent: z.string(), round: z.int() }), noContent, {
    says: ({ agent }) => `The child ${agent} was asked to undo its calls.`,
  }),
  /** The child has been cancelled, or told to undo. */
  ChildRecalled: eventType(ofChild, noContent, {
    says: () => "The child was told to stop, or to undo its calls.",
    minor: true,
  }),
  ChildUndone: eventType(ofChild, noContent, {
    says: () => "The child has tried to undo each call that can be undone.",
  }),
  /** The child has ended, and what it spent is charged to this task. */
  ChildEnded: eventType(ofChild.extend({ ending: z.enum(ENDINGS), usage: spendingSchema }), noContent, {
    says: ({ ending }) =>
      `The child ${{ COMPLETED: "completed", FAILED: "failed", CANCELLED: "was cancelled" }[ending]}.`,
  }),
  /** Logged instead of a model request when an ancestor's budget is spent. The limit drops to what is used. */
  ShareWithdrawn: eventType(z.object({ ancestor: z.string(), measure: z.enum(MEASURES) }), noContent, {
    says: () => "The budget of a task above this one is spent.",
  }),
  /** Logged in the child's stream once the parent has stored its `ChildEnded` or `ChildUndone`. */
  ParentInformed: eventType(z.object({}), noContent, {
    says: () => "The parent was told of the outcome.",
    minor: true,
  }),
};
