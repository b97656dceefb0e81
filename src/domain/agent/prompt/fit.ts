import type { Json } from "../../core/json.ts";
import { equalJson } from "../../core/json.ts";
import { callsLeft } from "../../task/budget.ts";
import type { Task } from "../../task/task.ts";
import { FIRST_REPLY_INDEX, requestMaxBytes } from "../context.ts";
import { chosenModel, type FittedRequest, type PlannedRequest } from "../model-requests.ts";
import { contextBytesOf, shownFiles } from "../request/file-views.ts";
import { isStatePart } from "../request/message.ts";
import type { Edit, Prompt } from "../request/splice.ts";
import { responseFormatOf } from "../response-format.ts";
import { toolsOf } from "../stages.ts";
import { fileViewFor, fitFiles, oldAndNew } from "./fit-files.ts";
import { headOf } from "./head.ts";
import type { RenderInput, RenderLimits } from "./input.ts";
import { modelOf } from "./input.ts";
import { openingEdit } from "./opening.ts";
import { quotingFor, textTemplate } from "./quoting.ts";
import { howToRead, type Readers, readersFor, readersNamedIn } from "./readers.ts";
import { editsSinceLastRequest, expandFor, resultEdits, systemEdit } from "./render.ts";
import { stateBlock } from "./state-block.ts";
import { largestCap, summaryRequest } from "./summary.ts";

const SUMMARY_MAX_BYTES = 12_000;
/** The shares of a request to try for its opening message, beside the goal and summary. A first request tries half. */
const OPENING_SHARES = [1 / 4, 1 / 16];

export function planRequest(rendering: RenderInput): PlannedRequest {
  const { task } = rendering;
  const request = fullestRequest(rendering);
  if (!("tooLarge" in request && task.context.shorterRetry?.bytes)) return request;
  // The shorter retry is only a guess. If it cannot fit, the provider's own error should be what pauses the task.
  return fullestRequest(withContext(rendering, { shorterRetry: null }));
}

function withContext({ task, ...rendering }: RenderInput, change: Partial<Task["context"]>): RenderInput {
  return { ...rendering, task: { ...task, context: { ...task.context, ...change } } };
}

/** Finds the fullest request that fits: it shrinks the opening message first, and then drops the history tools. */
function fullestRequest(rendering: RenderInput): PlannedRequest {
  const shares = rendering.task.context.fresh ? [1 / 2, ...OPENING_SHARES] : OPENING_SHARES;
  let request: PlannedRequest = { tooLarge: "" };
  for (const onDemand of [true, false]) {
    const each = onDemand ? rendering : withContext(rendering, { readers: [] });
    for (const share of shares) {
      request = withReaders(each, readersFor(each.agent, each.task, onDemand), share);
      if (!("tooLarge" in request)) return request;
    }
  }
  return request;
}

/** Adds each history tool that the request's notices name. Tools take room, so the request is then fitted again. */
function withReaders(rendering: RenderInput, readers: Readers, share: number): PlannedRequest {
  const { agent, task } = rendering;
  const request = withFiles(rendering, readers, share);
  if ("tooLarge" in request || request.summarizesUpTo !== undefined) return request;
  const offered = toolsOf(agent, task).map(({ name }) => name);
  const missing = readersNamedIn(request.prompt, readers).filter((name) => !offered.includes(name));
  const added = [...task.context.readers, ...missing];
  if (missing.length > 0) return withReaders(withContext(rendering, { readers: added }), readers, share);
  return added.length > 0 ? { ...request, readers: added } : request;
}

/** Files that the model has yet to see may take half of the context window. Earlier ones get what the text leaves. */
function withFiles(rendering: RenderInput, readers: Readers, share: number): PlannedRequest {
  const model = modelOf(rendering);
  const maxBytes = requestMaxBytes(model, rendering.task.context);
  const first = fitText(rendering, readers, share, maxBytes);
  if ("tooLarge" in first || first.summarizesUpTo !== undefined) return first;
  if (shownFiles(first.prompt.entries, first.prompt.files).length === 0) return first;

  const view = fileViewFor(rendering);
  const wanted = Math.min(contextBytesOf(oldAndNew(first.prompt, view)[1]), Math.floor(maxBytes / 2));
  const roomy =
    textBytesOf(first.prompt) + wanted <= maxBytes ? first : fitText(rendering, readers, share, maxBytes - wanted);
  const request = "tooLarge" in roomy ? first : roomy;
  if (request.summarizesUpTo !== undefined) return request;
  const files = fitFiles(request.prompt, view, maxBytes - textBytesOf(request.prompt), model);
  if (equalJson(files as Json, request.prompt.files as Json)) return request;
  const splice = { ...request.splice, files };
  return { splice, prompt: expandFor(rendering, splice) };
}

/**
 * Fits the next request, but for its files, into `maxBytes`. New messages may take half of the room that the
 * instructions, tools, goal, summary and state bar leave. When the whole no longer fits, all but the last quarter is
 * summarised first.
 */
function fitText(rendering: RenderInput, readers: Readers, openingShare: number, maxBytes: number): PlannedRequest {
  const { task, agent, previous } = rendering;
  const { dropped } = task.context;
  const tools = toolsOf(agent, task).filter(({ name }) => callsLeft(task.budget, name) > 0);
  const head = headOf(rendering, tools, responseFormatOf(agent, task, modelOf(rendering)));
  const state = { extend: [textTemplate(stateBlock(rendering, maxBytes / 20, readers), "state")] };
  const entries = task.context.fresh ? [] : (previous?.entries ?? []);
  const quoting = quotingFor(agent);
  const capsAt = (bytes: number): RenderLimits => ({
    resultBytes: Math.min(bytes, rendering.resultShownBytes),
    textBytes: bytes,
    readers,
    quoting,
  });
  const request = (edits: Edit[]): FittedRequest => {
    const splice = { ...head, edits: [...edits, state] };
    const prompt = expandFor(rendering, splice);
    if (!dropped.includes("reasoning")) return { splice, prompt };
    // This comes last, so that it covers the newest reply and its results too.
    splice.edits.push({ drop: ["reasoning"], from: FIRST_REPLY_INDEX }, ...resultEdits(rendering, prompt, "step"));
    return { splice, prompt: expandFor(rendering, splice) };
  };
  const sizeOf = (edits: Edit[]) => textBytesOf(request(edits).prompt);
  const summaryBytes = Math.min(Math.floor(maxBytes / 8), SUMMARY_MAX_BYTES);
  const all = Math.floor(maxBytes * openingShare);
  const openingRoom = { summary: summaryBytes, added: Math.floor(Math.min(maxBytes / 6, all * 0.7)), all };
  const opening = () => openingEdit(rendering, capsAt(Infinity), openingRoom);
  const from = task.context.summarized ?? FIRST_REPLY_INDEX;
  /** The previous request up to the index `upTo`, without the messages that have been summarised. */
  const earlier = (upTo: number): Edit[] =>
    entries.length > 0 && task.context.summarized === null
      ? [{ keep: [0, upTo] }]
      : [systemEdit(rendering), opening(), ...(from < upTo ? [{ keep: [from, upTo] } satisfies Edit] : [])];
  const tidying: Edit[] = [
    ...(entries.length > 0 && dropped.length > 0 ? [{ drop: [...dropped], from: FIRST_REPLY_INDEX }] : []),
    // No reply has followed the last state bar, so the new one takes its place.
    ...(entries.length > 0 && !task.model.step ? [{ drop: ["state"], from: -1 } satisfies Edit] : []),
  ];
  const lastRole = from < entries.length ? entries.at(-1)?.message.role : "user";

  const whole = request([
    ...earlier(entries.length),
    ...tidying,
    ...editsSinceLastRequest(rendering, capsAt(Infinity), lastRole),
  ]);
  const wholeBytes = textBytesOf(whole.prompt);
  const addedBytes = previous && entries.length > 0 ? wholeBytes - textBytesOf(previous) : 0;
  if (wholeBytes <= maxBytes && addedBytes <= maxBytes / 4) return whole;

  // After a failed attempt, the last turn of the previous request is as new to the model as what has come since.
  const turns = entries.flatMap(({ message }, index) => (message.role === "assistant" && index >= from ? [index] : []));
  const newFrom = task.model.step ? entries.length : (turns.at(-1) ?? entries.length);
  const clipNotice = quoting.note(`What is marked as cut lacks its middle.${howToRead(readers, "search_history")}`);
  const newEdits = (cap: number): Edit[] => [
    ...(newFrom < entries.length ? [{ keep: [newFrom, entries.length], clip: cap } satisfies Edit] : []),
    ...tidying,
    ...(isClipped(entries.slice(newFrom), cap) ? [{ extend: [textTemplate(clipNotice)] }] : []),
    ...editsSinceLastRequest(rendering, capsAt(cap), lastRole),
  ];
  const bare = [systemEdit(rendering), opening()];
  const bareBytes = sizeOf([...bare, { drop: ["state"], from: -1 }]);
  const hasOlder = from < newFrom;
  const room = maxBytes - bareBytes - (hasOlder && task.context.summary === null ? summaryBytes : 0);
  const cap = largestCap(room / 2, (tried) => sizeOf([...bare, ...newEdits(tried)]) - bareBytes <= room / 2);
  const fitted = request([...earlier(newFrom), ...newEdits(cap)]);
  if (textBytesOf(fitted.prompt) <= maxBytes) return fitted;
  // The opening message may have been written when there was more room, so it is rendered again.
  const reopened = hasOlder ? fitted : request([...bare, ...newEdits(cap)]);
  const reopenedBytes = textBytesOf(reopened.prompt);
  if (reopenedBytes <= maxBytes) return reopened;

  const older = turns.filter((at) => at < newFrom);
  const summary =
    hasOlder &&
    room > 0 &&
    summaryRequest(rendering, { from, turns: older, newFrom, room, maxBytes, summaryBytes, opening });
  return summary || { tooLarge: tooLarge(rendering, reopenedBytes, maxBytes) };
}

/** The size of a request without what its files take. */
const textBytesOf = ({ head, entries }: Prompt): number => head.bytes + (entries.at(-1)?.bytes ?? 0);

function isClipped(entries: Prompt["entries"], cap: number): boolean {
  return entries.some(({ message }) =>
    message.parts.some((part) => "text" in part && !isStatePart(part) && part.text.length > cap),
  );
}

function tooLarge({ task, agent }: RenderInput, bytes: number, maxBytes: number): string {
  const { name } = chosenModel(agent, task);
  const { ceilingBytes, cutToTokens } = task.context;
  const found =
    cutToTokens === null
      ? "the provider refused a request as too long"
      : `its server read only ${cutToTokens} tokens of a longer prompt, so raise the server's context length`;
  const limit = ceilingBytes === maxBytes ? found : "its contextTokens";
  return `The request does not fit the model "${name}" (${limit}): at its shortest it has ${bytes} bytes, and ${maxBytes} are allowed. The instructions, tools and goal are never cut.`;
}
