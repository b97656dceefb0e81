import type { CallToolResult, InputRequests } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Client } from "../../../client/methods.ts";
import type { Task } from "../../../client/types.ts";
import { badInput } from "../../../domain/core/errors.ts";
import { isJsonObject } from "../../../domain/core/json.ts";
import { asText } from "../../../domain/core/text.ts";
import {
  answer,
  approvalId,
  approvalPrompt,
  askedBy,
  decidable,
  decide,
  questionId,
  unlessOvertaken,
} from "../core/decisions.ts";
import { troubleOf } from "../core/turn.ts";

export const said = (text: string): CallToolResult => ({ content: [{ type: "text", text }] });

export function statusText(task: Task): string {
  const { id, status, waitingFor, openQuestions } = task;
  const questions = openQuestions.map(({ text }) => `It asks: ${text}`);
  const state = `Task ${id} is ${status}${status === "WAITING" ? ` for ${waitingFor.join(", ")}` : ""}.`;
  return [state, troubleOf(task) ?? [], questions].flat().join(" ");
}

/** What a call gives for a task that has ended, is in trouble, or waits for an answer that can only come as another call. */
export function resultOf(task: Task): CallToolResult {
  const {
    id,
    status,
    reply,
    result,
    openQuestions: [question],
  } = task;
  const _meta = { "perdure/taskId": id };
  const trouble = troubleOf(task) ?? (status === "CANCELLED" && "The task has been cancelled.");
  if (trouble) return { ...said(`${trouble} Its id is ${id}.`), isError: true, _meta };
  if (question)
    return {
      ...said(
        `The task is not done. It asks: ${question.text}\nCall again with the answer as goal, and the taskId ${id}.`,
      ),
      _meta,
    };
  const text = result === null ? (reply ?? "") : asText(result);
  return { ...said(text), ...(isJsonObject(result) && { structuredContent: result }), _meta };
}

/** Approvals and questions as forms for the person at the client. The calling model is never asked to approve. */
export function inputRequestsOf(task: Task): InputRequests {
  const form = (message: string, name: string, type: "boolean" | "string") => ({
    method: "elicitation/create" as const,
    params: {
      message,
      requestedSchema: { type: "object" as const, properties: { [name]: { type } }, required: [name] },
    },
  });
  // A request keeps its key for as long as it is open, so the key does not say how far the task has come.
  const approvals = decidable(task).map((call) => [
    approvalId(call, 0),
    form(approvalPrompt(call), "approved", "boolean"),
  ]);
  const questions = task.openQuestions.map((question) => [
    questionId(question, 0),
    form(question.text ?? "", "answer", "string"),
  ]);
  return Object.fromEntries([...approvals, ...questions]);
}

const responseSchema = z.object({
  action: z.enum(["accept", "decline", "cancel"]),
  content: z.object({ approved: z.boolean().optional(), answer: z.string().optional() }).optional(),
});

/** Takes the answers to the task's open forms, and ignores any other. Says whether a form was put aside without one. */
export async function takeResponses(client: Client, task: Task, responses: Record<string, unknown>): Promise<boolean> {
  let isPutAside = false;
  for (const key of Object.keys(inputRequestsOf(task)).filter((key) => key in responses)) {
    const { data } = responseSchema.safeParse(responses[key]);
    const asked = askedBy(key);
    const given = asked.kind === "approval" ? data?.content?.approved : data?.content?.answer;
    if (!data || (data.action === "accept" && given === undefined))
      throw badInput(`The response to ${key} does not fit its form.`);
    if (asked.kind === "approval" && data.action !== "cancel")
      await unlessOvertaken(decide(client, asked, { approved: data.action === "accept" && given === true }));
    else if (data.action === "accept") await unlessOvertaken(answer(client, asked, String(given)));
    else isPutAside = true;
  }
  return isPutAside;
}
