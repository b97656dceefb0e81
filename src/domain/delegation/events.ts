import { z } from "zod";
import { eventType, noContent } from "../log/event-type.ts";
import { limitsSchema, MEASURES, spendingSchema } from "../task/budget-limits.ts";

export const lineageSchema = z.object({
  parent: z.string(),
  root: z.string(),
  /** 1 for a child of the root. */
  depth: z.int(),
});

export type Lineage = z.infer<typeof lineageSchema>;

const ofChild = z.object({ child: z.string() });

export const delegationEvents = {
  /** The intent to create a child, and the budget that is set aside for it. A reviewer has no call. */
  ChildRequested: eventType(
    ofChild.extend({ call: z.string().nullable(), agent: z.string(), agentVersion: z.string(), limits: limitsSchema }),
    noContent,
  ),
  ChildCreated: eventType(ofChild, noContent),
  /** The intent to have an ended child undo its calls. `round` is the round of its compensation that is waited for. */
  ChildUndoRequested: eventType(ofChild.extend({ call: z.string(), agent: z.string(), round: z.int() }), noContent),
  /** The child has been cancelled, or told to undo. */
  ChildRecalled: eventType(ofChild, noContent),
  ChildUndone: eventType(ofChild, noContent),
  /** What the child spent is charged to this task now. */
  ChildEnded: eventType(
    ofChild.extend({ ending: z.enum(["COMPLETED", "FAILED", "CANCELLED"]), usage: spendingSchema }),
    noContent,
  ),
  /** In the place of a model request. An ancestor's budget is spent, so this task's limit drops to what it has used. */
  ShareWithdrawn: eventType(z.object({ ancestor: z.string(), measure: z.enum(MEASURES) }), noContent),
  /** In the child's stream: its `ChildEnded` or `ChildUndone` is stored. */
  ParentInformed: eventType(z.object({}), noContent),
};
