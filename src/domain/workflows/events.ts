import { z } from "zod";
import { json } from "../core/json.ts";
import { eventType } from "../log/event-type.ts";
import { MEASURES } from "../task/budget-limits.ts";

const input = z.object({ input: json });

/** What is kept of an error that a step threw. */
const thrownSchema = z.object({
  name: z.string(),
  message: z.string(),
  code: z.union([z.string(), z.number()]).optional(),
  status: z.number().optional(),
});
export type Thrown = z.infer<typeof thrownSchema>;

export const workflowEvents = {
  /** Logged unless `TaskStarted` has the input as the workflow's schema parsed it. */
  WorkflowInputChecked: eventType(z.object({}), input, { says: () => "The input passed its schema.", minor: true }),
  /**
   * A `flow.step` has ended. `key` is a keyed digest of its name, and `nth` counts the earlier steps of that name in this
   * round. With neither a result nor an error, it returned undefined.
   */
  StepRecorded: eventType(
    z.object({
      step: z.int(),
      round: z.int(),
      key: z.string(),
      nth: z.int(),
      succeeded: z.boolean(),
      /** Set in a fork that did not run the step. `at` is the time that the code is shown. */
      supplied: z.object({ how: z.enum(["recorded", "edited"]), at: z.number() }).optional(),
    }),
    z.object({ name: z.string(), result: json.optional(), error: thrownSchema.optional() }),
    {
      says({ succeeded, supplied }, who) {
        if (supplied?.how === "edited") return `${who} replaced the outcome of a step.`;
        if (supplied) return "The outcome of a step was taken from the parent task.";
        return succeeded ? "A step of the code finished." : "A step of the code threw an error.";
      },
      routine: true,
    },
  ),
  /** `flow.changed` gave true for the name of which `key` is a keyed digest. */
  WorkflowChangeTaken: eventType(z.object({ key: z.string() }), z.object({ name: z.string() }), {
    says: () => "The code took its newer path.",
  }),
  /** The deployed code asks for all that the log has, so the task may go on, under that version. */
  WorkflowReplayed: eventType(z.object({ agentVersion: z.string(), isNew: z.boolean() }), z.null(), {
    says: ({ isNew }) => `${isNew ? "A new version of the" : "The"} code matched the task's history.`,
    minorIf: ({ isNew }) => !isNew,
  }),
  /** The code can do nothing until a call ends, `until` has come, or one of the `spent` limits is raised. */
  WorkflowSuspended: eventType(
    z.object({ until: z.number().nullable(), spent: z.array(z.enum([...MEASURES, "cap"])) }),
    z.null(),
    { says: () => "The code waits.", housekeeping: true },
  ),
  /** The function starts afresh with this input, and nothing before here is replayed again. `now` is the time that it had seen. */
  WorkflowContinued: eventType(z.object({ agentVersion: z.string(), now: z.number() }), input, {
    says: () => "The code started afresh, with a value that it carried over.",
    checkpoint: () => ({ label: "Started afresh" }),
  }),
  WorkflowReturned: eventType(z.object({}), z.object({ result: json }), { says: () => "The code returned." }),
};
