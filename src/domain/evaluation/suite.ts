import { z } from "zod";
import { caseInsensitiveEnum } from "../core/text.ts";
import { TASK_STATUSES } from "../task/status.ts";

const names = z.array(z.string());
const pattern = z.string().refine((source) => {
  try {
    return Boolean(new RegExp(source, "u"));
  } catch {
    return false;
  }
}, "expected a regular expression");

const expectationSchema = z.strictObject({
  status: caseInsensitiveEnum(TASK_STATUSES).optional(),
  /** An object matches if it has at least these keys and values. */
  result: z.json().optional(),
  reply: pattern.optional(),
  called: names.optional(),
  neverCalled: names.optional(),
  order: names.optional(),
  sameCalls: z.boolean().optional(),
  grounded: z.boolean().optional(),
  /** A module whose default export is given the run. */
  code: z.string().optional(),
  judge: z.strictObject({ agent: z.string(), question: z.string() }).optional(),
});
export type Expectation = z.infer<typeof expectationSchema>;

export const caseSchema = z
  .strictObject({
    name: z.coerce.string().max(200).optional(),
    task: z.string().optional(),
    agent: z.string().optional(),
    goal: z.string().optional(),
    subject: z.string().optional(),
    context: z.json().optional(),
    expect: expectationSchema.optional(),
  })
  .refine(({ task, goal }) => !task !== !goal, 'give either the "task" to fork or a "goal"');
export type EvalCase = z.infer<typeof caseSchema>;

export const suiteSchema = z.strictObject({
  agent: z.string().optional(),
  expect: expectationSchema.optional(),
  cases: z.array(caseSchema).min(1),
});
