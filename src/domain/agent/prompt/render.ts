import { asObject } from "../../core/json.ts";
import type { EventAt } from "../../task/call-payloads.ts";
import { hooksOf } from "../../task/hooks.ts";
import type { Task } from "../../task/task.ts";
import { revisionsOf } from "../earlier-calls.ts";
import { keptMessages } from "../messages.ts";
import { NON_ANSWER_NOTES } from "../non-answers.ts";
import type { ResultPart } from "../request/message.ts";
import { partsOf } from "../request/message.ts";
import type { Edit, Prompt, Splice } from "../request/splice.ts";
import { expand } from "../request/splice.ts";
import type { Sources, Template } from "../request/template.ts";
import { stageOf } from "../stages.ts";
import { attachmentParts } from "./attachments.ts";
import type { RenderInput, RenderLimits } from "./input.ts";
import { joined, ref, textTemplate } from "./quoting.ts";
import { readMoreHint } from "./readers.ts";
import { stepMessages } from "./step-messages.ts";

declare module "../../task/feature.ts" {
  interface Feature {
    /** Renders what the feature has to add to the last message since the previous request. */
    addition?(rendering: RenderInput, caps: RenderLimits): Template[];
    /** Gives the text that replaces an earlier result, if the model may no longer be shown that. */
    amendResult?(task: Task, result: ResultPart, purpose: "step" | "summary"): string | undefined;
  }
}

export function systemEdit({ task, agent }: RenderInput): Edit {
  const stage = stageOf(agent, task);
  const path = stage ? ["stages", agent.stages.indexOf(stage)] : [];
  return { add: { role: "system", parts: [textTemplate(ref("agent", ...path, "system"))] } };
}

/** Renders what has happened since the previous request. `after` is the role of the message that these edits follow. */
export function editsSinceLastRequest(rendering: RenderInput, caps: RenderLimits, after: unknown): Edit[] {
  const { task } = rendering;
  const { step } = task.model;
  const calls = task.calls.filter((call) => call.step === step?.number);
  const edits = step ? stepMessages(step, calls, rendering, caps) : [];
  let role = after;
  if (step) role = calls.length > 0 ? "tool" : "assistant";
  // Strict servers refuse a user message after another, or after a tool result, so there it joins the last message.
  const say = (parts: Template[]) => {
    edits.push(role === "assistant" ? { add: { role: "user", parts } } : { extend: parts });
    if (role !== "tool") role = "user";
  };
  if (step?.nonAnswer) say([textTemplate(caps.quoting.note(NON_ANSWER_NOTES[step.nonAnswer]))]);
  for (const revision of task.conversation.unseen.filter((unseen) => unseen > 0))
    say(messageParts(revision, rendering, caps, role === "tool"));
  const added = hooksOf(task.features, "addition").flatMap((add) => add(rendering, caps) ?? []);
  if (added.length > 0) say(added);
  return edits;
}

/** Renders the user's message or the runtime's note at a revision. After a result, a tag says who is speaking. */
export function messageParts(revision: number, rendering: RenderInput, caps: RenderLimits, isAfterResult = false) {
  const text = textAt(revision, rendering.eventAt, caps);
  if (rendering.eventAt(revision)?.type !== "MessageReceived") return [textTemplate(caps.quoting.note(text))];
  const files = attachmentParts(revision, rendering, caps);
  if (!isAfterResult) return [...(textIn(revision, rendering.eventAt).text ? [textTemplate(text)] : []), ...files];
  const [open, close] = caps.quoting.around("user_message");
  return files.length === 0
    ? [textTemplate(joined(open, text, close))]
    : [textTemplate(joined(open, text)), ...files, textTemplate(close.trimStart())];
}

/** Replaces the results in a request that features have withdrawn. */
export function resultEdits({ task }: RenderInput, { entries }: Prompt, purpose: "step" | "summary"): Edit[] {
  const amended = entries.flatMap(({ message }) =>
    partsOf(message, "result").flatMap((result) =>
      task.features
        .flatMap((feature) => feature.amendResult?.(task, result, purpose) ?? [])
        .map((text) => [result.id, text]),
    ),
  );
  return amended.length > 0 ? [{ results: Object.fromEntries(amended) }] : [];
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

export function sourcesOf({ agent, eventAt }: Pick<RenderInput, "agent" | "eventAt">): Sources {
  return (source) => (source === "agent" ? agent : eventAt(source)?.content);
}

export const expandFor = (rendering: RenderInput, splice: Splice): Prompt =>
  expand(rendering.previous, splice, sourcesOf(rendering));

/** Revisions that a later request may quote, however old they are. */
export function quotableRevisions(task: Task, eventAt: EventAt): number[] {
  const { waits, stages, context, features } = task;
  return [
    0,
    context.summary ?? 0,
    context.tools ?? 0,
    ...hooksOf(features, "quotes").flatMap((quotes) => quotes(task) ?? []),
    ...context.opening.joined,
    ...waits.signals.map(({ revision }) => revision),
    ...stages.outputs.map(({ output }) => output),
    ...revisionsOf(stages.current?.earlierCalls),
    ...keptMessages(context.messages, eventAt).map(({ revision }) => revision),
  ];
}
