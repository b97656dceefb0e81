import { asObject, type JsonObject } from "../../core/json.ts";
import type { Instant } from "../../core/time.ts";
import type { EventAt } from "../../task/call-payloads.ts";
import { stateBar, wholeStateBar } from "../../task/state-bar.ts";
import type { Task } from "../../task/task.ts";
import type { ToolSpec } from "../../task/tool-rules.ts";
import type { AgentDefinition } from "../definition.ts";
import { revisionsOf } from "../earlier-calls.ts";
import { keptMessages } from "../messages.ts";
import { chosenModel } from "../model-requests.ts";
import { NON_ANSWER_NOTES } from "../non-answers.ts";
import { expand, type Part, type Prompt, type Splice, type Template } from "../splice.ts";
import { stageOf } from "../stages.ts";
import { toolUpdates } from "../tool-updates.ts";
import { placeholdersFor } from "./placeholders.ts";
import { joined, quotingFor, ref } from "./quoting.ts";
import { howToRead, type Readers, readMoreHint } from "./readers.ts";
import { type RenderLimits, stepMessages } from "./step-messages.ts";

export interface RenderInput {
  task: Task;
  agent: AgentDefinition;
  previous: Prompt | undefined;
  eventAt: EventAt;
  now: Instant;
  resultShownBytes: number;
}

export function systemPart({ task, agent }: RenderInput): Part {
  const stage = stageOf(agent, task);
  const path = stage ? ["stages", agent.stages.indexOf(stage)] : [];
  return { add: { role: "system", content: ref("agent", ...path, "system") } };
}

/** Renders what has happened since the previous request. `after` is the role of the message that these parts follow. */
export function partsSinceLastRequest({ task, eventAt }: RenderInput, caps: RenderLimits, after: unknown): Part[] {
  const { step } = task.model;
  const calls = task.calls.filter((call) => call.step === step?.number);
  const parts = step ? stepMessages(step, calls, eventAt, caps) : [];
  let role = after;
  if (step) role = calls.length > 0 ? "tool" : "assistant";
  if (step?.nonAnswer) {
    parts.push({ add: { role: "user", content: caps.quoting.note(NON_ANSWER_NOTES[step.nonAnswer]) } });
    role = "user";
  }
  for (const revision of task.conversation.unseen.filter((unseen) => unseen > 0)) {
    const text = textAt(revision, eventAt, caps);
    const tagged = role === "tool" ? caps.quoting.tagged("user_message", text) : text;
    const content = task.conversation.notes.includes(revision) ? caps.quoting.note(text) : tagged;
    // Strict servers refuse a user message after another, or after a tool result, so there it joins the last message.
    parts.push(role === "assistant" ? { add: { role: "user", content } } : { extend: joined("\n\n", content) });
    if (role !== "tool") role = "user";
  }
  return parts;
}

/** The goal, message, note or summary at a revision, and the field of the content that it is in. */
export function textIn(revision: number, eventAt: EventAt): { field: string; text: string } {
  const event = eventAt(revision);
  const content = asObject(event?.content);
  const field = (event?.type === "TaskForked" ? ["message"] : ["goal", "text", "message"]).find(
    (name) => typeof content[name] === "string",
  );
  if (!field) throw new Error(`Revision ${revision} has no readable text.`);
  return { field, text: String(content[field]) };
}

export function textAt(revision: number, eventAt: EventAt, { textBytes, readers, quoting }: RenderLimits): Template {
  const [event, { field, text: whole }] = [eventAt(revision), textIn(revision, eventAt)];
  const text = quoting.quote(ref(revision, field), whole, textBytes, readMoreHint(readers, `event ${revision}`));
  return event?.type === "MessageReceived" && event.data.delivered
    ? quoting.asData("A webhook delivered this", text)
    : text;
}

export function stateTail({ task, agent, now }: RenderInput, listMaxBytes: number, readers: Readers): string {
  const bar = stateBar(task, now, listMaxBytes);
  const notice = `\nLeft out: a part of the lists above.${howToRead(readers, "read_history", 'the part "state"')}`;
  return quotingFor(agent).tail("state", bar === wholeStateBar(task, now) ? bar : bar + notice);
}

/** Renders the request's fields other than its messages. The head is left out if it has not changed. */
export function headOf(
  { task, agent, previous, eventAt }: RenderInput,
  offered: readonly ToolSpec[],
  format?: JsonObject,
): Pick<Splice, "head"> {
  const settings = chosenModel(agent, task);
  const { name: modelName, model, stream, params } = settings;
  const updates = toolUpdates(task, eventAt);
  const tools = offered.map((tool) => {
    const updated = updates.findIndex(({ name }) => name === tool.name);
    const list = agent.tools.includes(tool) ? "tools" : "readers";
    const field = (key: string) =>
      updated < 0
        ? ref("agent", list, agent[list]?.indexOf(tool) ?? -1, key)
        : ref(task.context.tools ?? 0, "tools", updated, key);
    return {
      type: "function",
      function: { name: tool.name, description: field("description"), parameters: field("parameters") },
    };
  });
  const ours = {
    model,
    ...(tools.length > 0 && { tools }),
    ...(format && { response_format: format }),
    ...(stream && { stream, stream_options: { include_usage: true } }),
    ...placeholdersFor(settings, task.context),
  };
  const param = (...key: string[]) => ref("agent", "models", task.model.choice, "params", ...key);
  // Providers refuse settings for tools in a request that has none.
  const keys = Object.keys(params).filter((key) => tools.length > 0 || !TOOL_PARAMS.includes(key));
  const theirs =
    keys.length === Object.keys(params).length ? param() : Object.fromEntries(keys.map((key) => [key, param(key)]));
  const head = { model: modelName, fields: { $merge: [ours, theirs] } };
  // After a fork the same template can stand for other values.
  const unchanged =
    task.context.summarized === null &&
    previous?.head.model === head.model &&
    JSON.stringify(previous.head.template) === JSON.stringify(head.fields);
  return unchanged ? {} : { head };
}

const TOOL_PARAMS = ["tool_choice", "parallel_tool_calls"];

export function expandFor(
  { agent, previous, eventAt }: Pick<RenderInput, "agent" | "previous" | "eventAt">,
  splice: Splice,
): Prompt {
  return expand(previous, splice, (source) => (source === "agent" ? agent : eventAt(source)?.content));
}

/** Revisions that a later request may quote, however old they are. */
export function quotableRevisions(task: Task, eventAt: EventAt): number[] {
  const { waits, stages, context, features } = task;
  return [
    0,
    context.summary ?? 0,
    context.tools ?? 0,
    ...features.flatMap((feature) => feature.quotes?.(task) ?? []),
    ...context.opening.joined,
    ...waits.signals.map(({ revision }) => revision),
    ...stages.outputs.map(({ output }) => output),
    ...revisionsOf(stages.current?.earlierCalls),
    ...keptMessages(context.messages, eventAt).map(({ revision }) => revision),
  ];
}
