import { asObject } from "../core/json.ts";
import { pausedBecause } from "../task/lifecycle.ts";
import type { Command, Task } from "../task/task.ts";
import type { AgentDefinition } from "./definition.ts";
import type { Finish, NonAnswer, Reply } from "./events.ts";
import { failStageOrTask } from "./stages.ts";
import { verificationRulesOf } from "./verification.ts";
import { isWrittenCall } from "./written-calls.ts";

/** A reply with no call is normally the answer. If it is blank, or a call written as text, the model is asked again. */

const NON_ANSWERS_MAX = 3;

/** This replaces a blank reply in later requests, since strict servers refuse an empty message. */
export const BLANK_REPLY = "(no reply)";

/** The placeholder counts as blank too, since a small model may copy it from its history. */
export const isBlank = (text: string): boolean => ["", BLANK_REPLY].includes(text.trim());

export const NON_ANSWER_NOTES: Record<NonAnswer, string> = {
  blank: "Your reply was blank. Call a tool if there is more to do, or else give your answer.",
  writtenCall:
    "Your reply has a tool call written as text, so nothing was run. Make the call with the tool-calling feature, or else answer in words.",
};

const EXPLANATIONS: Record<NonAnswer, string> = {
  blank: "The last was blank. If the agent may have nothing to say, set its allowBlankReply.",
  writtenCall:
    "The last was a tool call written as text, which is never run. Use a model, and a server's chat template, that support tool calls.",
};

export function nonAnswerIn(agent: AgentDefinition, task: Task, reply: Reply, finish: Finish): NonAnswer | undefined {
  if (task.imported || finish !== "stop" || reply.calls.length > 0) return undefined;
  const result = verificationRulesOf(agent, task)?.result;
  // A blank reply fails a result's schema, and is counted among those failures.
  if (isBlank(reply.text)) return agent.allowBlankReply || result ? undefined : "blank";
  if (agent.tools.length === 0) return undefined;
  const answerMayNameTool = NAMING_FIELDS.some((key) => key in asObject(result?.properties));
  const tools = answerMayNameTool ? [] : agent.tools.map(({ name }) => name);
  return isWrittenCall(reply.text, tools) ? "writtenCall" : undefined;
}

/** A result with one of these fields may legitimately look like a call, as a plan does. */
const NAMING_FIELDS = ["name", "tool", "function", "tool_call", "tool_calls", "function_call"];

export function hasTooManyNonAnswers({ model, conversation }: Task): boolean {
  return model.nonAnswers >= NON_ANSWERS_MAX && conversation.unseen.length === 0;
}

/** An open conversation can go on after a bad turn, so it pauses where another task would fail. */
export const giveUpOnAnswer = (): Command => (task) => {
  const last = task.model.step?.nonAnswer ?? "blank";
  const message = `The model gave no answer in ${task.model.nonAnswers} replies in a row. ${EXPLANATIONS[last]}`;
  return task.conversation.open ? [pausedBecause("model", message)] : failStageOrTask(task, "noAnswer", message);
};
