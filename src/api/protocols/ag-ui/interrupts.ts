import type { Interrupt } from "@ag-ui/core";
import { z } from "zod";
import type { Task } from "../../../client/types.ts";
import { approvalId, approvalPrompt, decidable, questionId } from "../core/decisions.ts";

export const decisionSchema = z.object({
  approved: z.boolean(),
  comment: z.string().optional(),
  editedArgs: z.record(z.string(), z.unknown()).optional(),
});

export const answerSchema = z.object({ answer: z.string() });

/** What the task waits for from this caller. A conversation that only waits for its next message has none. */
export function interruptsOf(task: Task): Interrupt[] {
  const approvals = decidable(task).map((call) => ({
    id: approvalId(call, task.revision),
    reason: "tool_call",
    message: approvalPrompt(call),
    toolCallId: call.id,
    responseSchema: z.toJSONSchema(
      call.actions.includes("EDIT") ? decisionSchema : decisionSchema.omit({ editedArgs: true }),
    ),
    ...(call.expiresAt && { expiresAt: call.expiresAt }),
  }));
  const questions = task.openQuestions.map((question) => ({
    id: questionId(question, task.revision),
    reason: "input_required",
    message: question.text ?? "",
    responseSchema: z.toJSONSchema(answerSchema),
  }));
  return [...approvals, ...questions];
}
