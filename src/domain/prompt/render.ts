import type { AgentDefinition } from "../agent/definition.ts";
import { callsLeft } from "../task/budget/state.ts";
import type { EventAt } from "../task/calls/payloads.ts";
import { chosenModel } from "../task/model/commands.ts";
import { stateBar } from "../task/state-bar.ts";
import type { Task } from "../task/task.ts";
import type { Instant } from "../time.ts";
import { defuse, joined, quote, ref } from "./quoting.ts";
import type { Part, Prompt, Splice, Template } from "./splice.ts";
import { stepMessages } from "./step-messages.ts";

export interface Rendering {
  task: Task;
  agent: AgentDefinition;
  previous: Prompt | undefined;
  eventAt: EventAt;
  now: Instant;
  resultShownBytes: number;
}

/** The next request, as a change to the previous one: what has happened since, then the state bar. */
export function renderRequest({ task, agent, previous, eventAt, now, resultShownBytes }: Rendering): Splice {
  const { step } = task.model;
  const calls = task.calls.filter((call) => call.step === step?.number);
  const parts: Part[] = [
    previous ? { keep: [0, previous.entries.length] } : { add: { role: "system", content: ref("agent", "system") } },
    ...(step ? stepMessages(step, calls, eventAt, resultShownBytes) : []),
  ];

  let role = step ? (calls.length > 0 ? "tool" : "assistant") : previous?.entries.at(-1)?.message.role;
  for (const revision of task.conversation.unseen) {
    parts.push(userMessage(userText(revision, eventAt), role));
    if (role !== "tool") role = "user";
  }

  const head = { model: chosenModel(agent, task).name, fields: requestFields(agent, task) };
  const unchanged =
    previous?.head.model === head.model && JSON.stringify(previous.head.template) === JSON.stringify(head.fields);
  return { ...(!unchanged && { head }), parts, tail: `\n\n<state>\n${defuse(stateBar(task, now))}\n</state>` };
}

/** Strict servers refuse a user message after another, or after a tool result, so there it joins the last message. */
function userMessage(text: Template, after: unknown): Part {
  if (after === "tool") return { extend: joined("\n\n<user_message>\n", text, "\n</user_message>") };
  return after === "user" ? { extend: joined("\n\n", text) } : { add: { role: "user", content: text } };
}

function userText(revision: number, eventAt: EventAt): Template {
  const event = eventAt(revision);
  if (event?.type === "TaskStarted" && event.content) return quote(ref(revision, "goal"), event.content.goal);
  if (event?.type === "MessageReceived" && event.content) return quote(ref(revision, "text"), event.content.text);
  throw new Error(`Revision ${revision} has no readable message.`);
}

function requestFields(agent: AgentDefinition, task: Task): Template {
  const { model, stream } = chosenModel(agent, task);
  const tools = agent.tools.flatMap(({ name }, index) => {
    const field = (key: string) => ref("agent", "tools", index, key);
    const spec = { name, description: field("description"), parameters: field("parameters") };
    return callsLeft(task.budget, name) > 0 ? [{ type: "function", function: spec }] : [];
  });
  const ours = {
    model,
    ...(tools.length > 0 && { tools }),
    ...(stream && { stream, stream_options: { include_usage: true } }),
  };
  return { $merge: [ours, ref("agent", "models", task.model.choice, "params")] };
}
