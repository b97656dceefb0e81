import { isJsonObject, type JsonObject } from "../../core/json.ts";
import { cutToBytes } from "../../core/text.ts";
import { wireId } from "../../task/call-ids.ts";
import { type EventAt, endingOf, parseArguments, rawArgumentsOf } from "../../task/call-payloads.ts";
import type { Call } from "../../task/calls.ts";
import type { Reply } from "../events.ts";
import type { Step } from "../model.ts";
import { BLANK_REPLY } from "../non-answers.ts";
import type { Part, Template } from "../splice.ts";
import { joined, type Quoting, ref } from "./quoting.ts";
import { howToRead, type Readers, readMoreHint } from "./readers.ts";

/** How many bytes are shown of one result and of any other text, and the means to quote them. */
export interface RenderLimits {
  resultBytes: number;
  textBytes: number;
  readers: Readers;
  quoting: Quoting;
}

/** Renders a reply with the results of all its calls, since strict servers accept them only together. */
export function stepMessages(step: Step, calls: Call[], eventAt: EventAt, caps: RenderLimits): Part[] {
  const event = eventAt(step.revision);
  if (event?.type !== "ModelReplied" || !event.content) throw new Error(`Step ${step.number} has no readable reply.`);
  return [
    assistantMessage(step, event.content, calls, caps),
    ...calls.map((call) => ({
      add: { role: "tool", tool_call_id: wireId(call), content: resultText(call, eventAt, caps) },
    })),
  ];
}

function assistantMessage({ revision, model }: Step, reply: Reply, calls: Call[], caps: RenderLimits): Part {
  const { textBytes: maxBytes, quoting } = caps;
  const text =
    reply.text.trim() === ""
      ? null
      : quoting.quote(ref(revision, "text"), reply.text, maxBytes, readMoreHint(caps.readers, `event ${revision}`));
  if (calls.length === 0) return textMessage({ revision, model }, reply, text ?? BLANK_REPLY, maxBytes);

  const toolCalls = calls.map((call) => toolCall(call, reply, caps));
  const add = { role: "assistant", content: text, tool_calls: toolCalls };
  if (!reply.extra && !reply.calls.some((call) => call.extra)) return { add };

  // The provider that wrote its own fields needs them back, and a fallback provider may refuse them.
  const withExtra = (extra: JsonObject | undefined, path: (string | number)[], template: Template) =>
    extra ? { $merge: [ref(revision, ...path, "extra"), template] } : template;
  const ownCalls = toolCalls.map((template, i) => withExtra(reply.calls[i]?.extra, ["calls", i], template));
  return { add, own: { model, message: withExtra(reply.extra, [], { ...add, tool_calls: ownCalls }) } };
}

/**
 * Renders a reply that has no calls. Provider fields go back with it, except `reasoning`, which no server asks for, and
 * any that is too large.
 */
function textMessage(
  { revision, model }: Pick<Step, "revision" | "model">,
  { extra = {} }: Reply,
  content: Template,
  maxBytes: number,
): Part {
  const add = { role: "assistant", content };
  const fields = Object.keys(extra).filter(
    (field) => field !== "reasoning" && Buffer.byteLength(JSON.stringify(extra[field])) <= maxBytes,
  );
  if (fields.length === 0) return { add };
  const own = Object.fromEntries(fields.map((field) => [field, ref(revision, "extra", field)]));
  return { add, own: { model, message: { ...own, ...add } } };
}

/** Some servers parse the calls in a history, so a malformed one is sent as a valid, empty one. */
function toolCall(call: Call, reply: Reply, caps: RenderLimits): Template {
  const written = reply.calls[call.index] ?? { name: "", arguments: "" };
  const name = call.tool ?? (written.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unknown");
  const safe = safeArguments(written.arguments, caps);
  const args = safe === written.arguments ? ref(call.requestRevision, "calls", call.index, "arguments") : safe;
  return { id: wireId(call), type: "function", function: { name, arguments: args } };
}

function safeArguments(written: string, { textBytes, quoting }: RenderLimits): string {
  if (written.trim() === "" || !isJsonObject(parseArguments(written))) return "{}";
  if (cutToBytes(written, textBytes) !== written) return '{"cut":true}';
  return quoting.escapeTags(written, "\\u003c");
}

function resultText(call: Call, eventAt: EventAt, caps: RenderLimits): Template {
  const { resultBytes, readers, quoting } = caps;
  const ending = endingOf(call, eventAt);
  if (!ending || call.outcomeRevision === null) throw new Error(`Tool call ${call.id} has no readable outcome.`);
  const hint = (offset: number) => howToRead(readers, "read_result", `the call "${call.id}" and the offset ${offset}`);
  const value = ending.field
    ? quoting.quote(ref(call.outcomeRevision, ending.field), ending.value, resultBytes, hint)
    : "";
  return joined(
    editNotice(call, eventAt, caps),
    deployNotice(call, eventAt, caps),
    ending.ok ? "" : `Error: ${ending.prefix}`,
    value,
  );
}

function deployNotice(
  { inputRevision }: Call,
  eventAt: EventAt,
  { resultBytes, quoting, readers }: RenderLimits,
): Template {
  const event = inputRevision === undefined ? undefined : eventAt(inputRevision);
  if (event?.type !== "ToolCallAssessed" || event.data.version === undefined || !event.content) return "";
  const input = quoting.quote(
    ref(event.revision, "input"),
    event.content.input,
    resultBytes,
    readMoreHint(readers, `event ${event.revision}`),
  );
  return joined("The tool changed while the call was open, which made the arguments ", input, "\n");
}

function editNotice(call: Call, eventAt: EventAt, { resultBytes, readers, quoting }: RenderLimits): Template {
  if (call.editRevision === null) return "";
  const edited = quoting.quote(
    ref(call.editRevision, "arguments"),
    rawArgumentsOf(call, eventAt) ?? null,
    resultBytes,
    readMoreHint(readers, `event ${call.editRevision}`),
  );
  return joined("An approver changed the arguments to ", edited, "\n");
}
