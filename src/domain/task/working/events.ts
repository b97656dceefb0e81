import { z } from "zod";
import { updateRuleSchema } from "../../agent/definition.ts";
import { jsonObject } from "../../json.ts";
import { eventType } from "../../log/event-type.ts";

export const planChangeSchema = z.strictObject({
  phase: z.string().max(100).optional().describe("What the task is doing now, in a few words."),
  steps: z
    .array(
      z.strictObject({
        id: z.string().regex(/^[\w.-]{1,40}$/),
        title: z.string().min(1).max(300).optional(),
        status: z.enum(["pending", "running", "done"]).optional(),
        after: z.array(z.string()).max(20).optional().describe("Ids of the steps that must be done first."),
      }),
    )
    .optional()
    .describe("New steps, and the fields to change in existing ones."),
  remove: z.array(z.string()).optional(),
});

export type PlanChange = z.infer<typeof planChangeSchema>;

export const workingEvents = {
  /** `done` counts the steps that this change finished. */
  PlanUpdated: eventType(z.object({ done: z.int() }), planChangeSchema),
  /** `source` is the call that confirms a finding, and null for a hypothesis. The texts are in the same order. */
  FindingsUpdated: eventType(
    z.object({
      added: z.array(z.object({ id: z.string(), source: z.object({ call: z.string(), tool: z.string() }).nullable() })),
      dropped: z.array(z.string()),
    }),
    z.object({ texts: z.array(z.string()) }),
  ),
  StateUpdated: eventType(
    z.object({ fields: z.array(z.object({ name: z.string(), update: updateRuleSchema })) }),
    z.object({ values: jsonObject }),
  ),
};
