import { asObject } from "../core/json.ts";
import type { EventOf, TaskEvent } from "../task/events.ts";
import type { Task } from "../task/task.ts";
import type { ModelSettings } from "./definition.ts";
import type { Remedy, RequiredField } from "./events.ts";
import { type Messages, NO_MESSAGES, withMessage } from "./messages.ts";
import type { Droppable } from "./request/splice.ts";

interface RefusedFiles {
  model: string;
  /** The files that came between two revisions, or all that Perdure cannot open. */
  range: [after: number, before: number] | "unreadable";
}

export interface PromptContext {
  /** Whether the next request starts a new prompt, as the first request of a task or a stage does. */
  fresh: boolean;
  /** Whether the latest step's request was made for another version of the agent. */
  outdated: boolean;
  /** Whether a server has listed its tools since the latest request. */
  relisted: boolean;
  /** The revision of the summary that replaces the earlier turns in requests. */
  summary: number | null;
  /** The messages of the previous request up to this index are in the summary, and not yet dropped. */
  summarized: number | null;
  /** What the next request takes out of the turns that it keeps, since their prefix changes anyway. */
  dropped: readonly Droppable[];
  /** The first user message is `open` until a reply follows it. `joined` lists the events appended to it. */
  opening: { open: boolean; joined: readonly number[] };
  messages: Messages;
  /** The tools that the latest request offered beyond the agent's own, for reading what it left out. */
  readers: readonly string[];
  /** The latest request: its size, its images and PDFs, and the index that it reaches if it asked for a summary. */
  sent: { bytes: number; files: number; unreadableFiles?: number | undefined; upTo: number | null };
  /** The revision of the latest `ToolsUpdated`. */
  tools: number | null;
  bytesPerToken: number;
  /** The size that requests stay under since a provider refused one as too long. */
  ceilingBytes: number | null;
  /** The sizes of the smallest and the largest request that got a reply. */
  answered: { minBytes: number; maxBytes: number } | null;
  /** A refusal of unknown cause gets one shorter retry in each step. `bytes` is null once that has failed. */
  shorterRetry: { bytes: number | null } | null;
  /** The message fields that a model turned out to require, by refusing a request that lacked them. */
  requiredFields: readonly { model: string; field: RequiredField }[];
  /** The models that have refused a request with a `response_format`. */
  refusedFormat: readonly string[];
  /** These files are not sent to their model again, since it refused a request with them. */
  refusedFiles: readonly RefusedFiles[];
  /** Whether earlier reasoning has been left out since the last reply, because it was refused. */
  refusedReasoning: boolean;
  /** The largest prompt that got a reply, in tokens as the provider counted them. */
  answeredTokens: number;
  /** How many tokens a server read of the latest prompt that it cut short. */
  cutToTokens: number | null;
}

/** This is lower than English needs, so that code, JSON and Chinese fit too. A provider's counts can only lower it. */
const BYTES_PER_TOKEN = 3;
const SHRINK_FACTOR = 0.7;
/** The share of a discovered context window that the prompt may fill. The rest is left for the reply. */
const PROMPT_SHARE = 7 / 8;
/** The system message and the opening user message come before the first reply. */
export const FIRST_REPLY_INDEX = 2;
const REPLY_TOKENS_MAX = 8192;

export const NEW_CONTEXT: PromptContext = {
  opening: { open: true, joined: [] },
  messages: NO_MESSAGES,
  readers: [],
  fresh: true,
  outdated: false,
  relisted: false,
  summary: null,
  summarized: null,
  dropped: [],
  sent: { bytes: 0, files: 0, upTo: null },
  tools: null,
  bytesPerToken: BYTES_PER_TOKEN,
  ceilingBytes: null,
  answered: null,
  shorterRetry: null,
  requiredFields: [],
  refusedFormat: [],
  refusedFiles: [],
  refusedReasoning: false,
  answeredTokens: 0,
  cutToTokens: null,
};

export function evolveContext({ context, conversation, model }: Task, event: TaskEvent): PromptContext {
  const { opening } = context;
  switch (event.type) {
    case "StageStarted":
      return { ...context, opening: NEW_CONTEXT.opening, readers: [], fresh: true, summary: null, summarized: null };
    case "MessageReceived":
      return { ...context, messages: withMessage(context.messages, { revision: event.revision, step: model.steps }) };
    case "ToolsUpdated":
      return { ...context, tools: event.revision };
    case "ToolsListed":
      return { ...context, relisted: true };
    case "TaskForked":
      if (context.fresh) return context;
      return {
        ...withNewOpening(context),
        ceilingBytes: null,
        shorterRetry: null,
        refusedFormat: [],
        refusedFiles: [],
        answeredTokens: 0,
      };
    case "ModelRequested": {
      const joined = opening.open
        ? [...opening.joined, ...conversation.unseen.filter((revision) => revision > 0)]
        : opening.joined;
      return {
        ...context,
        opening: { ...opening, joined },
        readers: event.data.readers ?? [],
        fresh: false,
        outdated: false,
        relisted: false,
        summarized: null,
        dropped: [],
        sent: {
          bytes: event.data.bytes,
          files: event.data.files ?? 0,
          unreadableFiles: event.data.unreadableFiles,
          upTo: null,
        },
      };
    }
    case "SummaryRequested":
      return { ...context, sent: { bytes: event.data.bytes, files: 0, upTo: event.data.upTo } };
    case "SummaryWritten":
      return {
        ...withDropped(context, "state"),
        opening: { open: false, joined: [] },
        summary: event.revision,
        summarized: context.sent.upTo,
      };
    case "ModelReplied": {
      const { inputTokens, estimated } = event.data.usage;
      const bytesPerToken = Math.max(1, Math.min(BYTES_PER_TOKEN, context.sent.bytes / inputTokens));
      return {
        ...afterAnswer(context),
        bytesPerToken,
        answeredTokens: Math.max(context.answeredTokens, estimated ? 0 : inputTokens),
        opening: opening.open ? { ...opening, open: false } : opening,
      };
    }
    case "ModelFailed":
      return afterFailure(context, event, model.previousStep?.revision ?? -1);
    case "TaskResumed":
      return { ...context, ceilingBytes: null, shorterRetry: null, refusedFormat: [], refusedFiles: [] };
    default:
      return context;
  }
}

/** Makes the next request write its opening message again, as it does after a summary. */
export function withNewOpening(context: PromptContext): PromptContext {
  return context.fresh ? context : { ...context, summarized: context.summarized ?? FIRST_REPLY_INDEX };
}

/** The next request has another agent's instructions and tools, and what was learnt of the models may no longer hold. */
export function forOtherAgent(context: PromptContext): PromptContext {
  const { bytesPerToken, ceilingBytes, shorterRetry, refusedFormat, refusedFiles, answeredTokens } = NEW_CONTEXT;
  const unlearnt = { bytesPerToken, ceilingBytes, shorterRetry, refusedFormat, refusedFiles, answeredTokens };
  return { ...withNewOpening(context), ...unlearnt, tools: null, outdated: true };
}

export function withDropped(context: PromptContext, ...kinds: Droppable[]): PromptContext {
  return { ...context, dropped: [...new Set([...context.dropped, ...kinds])] };
}

/** If the shorter retry gets a reply, the size caused the refusal, so that size becomes the ceiling. */
function afterAnswer(context: PromptContext): PromptContext {
  const { sent, answered, shorterRetry, ceilingBytes } = context;
  return {
    ...context,
    shorterRetry: null,
    refusedReasoning: false,
    ceilingBytes:
      shorterRetry?.bytes && sent.bytes <= shorterRetry.bytes
        ? Math.min(shorterRetry.bytes, ceilingBytes ?? Infinity)
        : ceilingBytes,
    answered: {
      minBytes: Math.min(sent.bytes, answered?.minBytes ?? Infinity),
      maxBytes: Math.max(sent.bytes, answered?.maxBytes ?? 0),
    },
  };
}

function afterFailure(
  context: PromptContext,
  { data: { model, kind, remedy, readTokens }, revision }: EventOf<"ModelFailed">,
  lastReply: number,
): PromptContext {
  const shorter = Math.floor(context.sent.bytes * SHRINK_FACTOR);
  if (readTokens !== undefined) {
    // A small cut cannot be seen, so shrinking step by step would settle on a prompt that is still cut.
    const windowTokens = Math.max(readTokens, context.answeredTokens);
    const fitting = Math.floor(windowTokens * PROMPT_SHARE * context.bytesPerToken);
    return { ...context, ceilingBytes: Math.min(shorter, fitting), cutToTokens: readTokens };
  }
  if (remedy === "dropFiles") {
    // The likeliest go first: those that Perdure cannot open either, and then those that came since the last reply.
    const hasTriedNew = context.refusedFiles.some((each) => each.model === model && each.range[0] === lastReply);
    const range: RefusedFiles["range"] = context.sent.unreadableFiles
      ? "unreadable"
      : [hasTriedNew ? -1 : lastReply, revision];
    return { ...context, refusedFiles: [...context.refusedFiles, { model, range }] };
  }
  if (remedy === "dropReasoning") return { ...withDropped(context, "reasoning"), refusedReasoning: true };
  if (kind === "overflow") return { ...context, ceilingBytes: shorter, cutToTokens: null };
  if (remedy === "dropFormat") return { ...context, refusedFormat: [...context.refusedFormat, model] };
  if (remedy === "shorten") return { ...context, shorterRetry: { bytes: shorter } };
  if (remedy) return { ...context, requiredFields: [...context.requiredFields, { model, field: remedy }] };
  return kind === "refused" && context.shorterRetry ? { ...context, shorterRetry: { bytes: null } } : context;
}

/** Whether the remedy would give a request that this model has not refused yet, and that could be answered. */
export function isRemedyUntried(
  { requiredFields, refusedReasoning, shorterRetry, answered, sent }: PromptContext,
  model: string,
  remedy: Remedy,
): boolean {
  if (remedy === "dropReasoning") return !refusedReasoning;
  if (remedy !== "shorten") return !requiredFields.some((demand) => demand.model === model && demand.field === remedy);
  if (shorterRetry || !answered) return false;
  return sent.bytes > answered.maxBytes && sent.bytes * SHRINK_FACTOR > answered.minBytes;
}

/** The largest size that a request to this model may have, with room left for the reply. */
export function requestMaxBytes({ contextTokens, params }: ModelSettings, context: PromptContext): number {
  const ceiling = Math.min(context.ceilingBytes ?? Infinity, context.shorterRetry?.bytes ?? Infinity);
  if (contextTokens === null) return ceiling;
  const { maxOutputTokens } = { ...params, ...asObject(params.generationConfig) };
  const asked = params.max_completion_tokens ?? params.max_tokens ?? params.max_output_tokens ?? maxOutputTokens;
  const forReply =
    typeof asked === "number" ? Math.min(asked, contextTokens / 2) : Math.min(contextTokens / 8, REPLY_TOKENS_MAX);
  return Math.min(ceiling, Math.floor((contextTokens - forReply) * context.bytesPerToken));
}
