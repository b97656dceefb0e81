import type { ModelSettings } from "../../agent/definition.ts";
import type { TaskEvent } from "../events.ts";

export interface PromptContext {
  /** Whether the next request begins anew, as that of a task or a stage does. */
  fresh: boolean;
  /** The revision of the summary that stands for the turns which requests no longer carry. */
  summary: number | null;
  /** The messages of the previous request up to this index are in the summary, and not yet dropped. */
  summarized: number | null;
  /** The latest request: its size, and for a summary how far it reaches. */
  sent: { bytes: number; upTo: number | null };
  bytesPerToken: number;
  /** The size that requests stay under since a provider refused one as too long. */
  ceilingBytes: number | null;
}

/** Fewer than English has, so that code, JSON and Chinese fit too. A provider's counts can only lower it. */
const BYTES_PER_TOKEN = 3;
const SHRINK = 0.7;
const REPLY_TOKENS_MAX = 8192;

export const NEW_CONTEXT: PromptContext = {
  fresh: true,
  summary: null,
  summarized: null,
  sent: { bytes: 0, upTo: null },
  bytesPerToken: BYTES_PER_TOKEN,
  ceilingBytes: null,
};

export function evolveContext(context: PromptContext, event: TaskEvent): PromptContext {
  switch (event.type) {
    case "StageStarted":
      return { ...context, fresh: true, summary: null, summarized: null };
    case "ModelRequested":
      return { ...context, fresh: false, summarized: null, sent: { bytes: event.data.bytes, upTo: null } };
    case "SummaryRequested":
      return { ...context, sent: { bytes: event.data.bytes, upTo: event.data.upTo } };
    case "SummaryWritten":
      return { ...context, summary: event.revision, summarized: context.sent.upTo };
    case "ModelReplied": {
      const bytesPerToken = Math.max(1, Math.min(BYTES_PER_TOKEN, context.sent.bytes / event.data.usage.inputTokens));
      return bytesPerToken === context.bytesPerToken ? context : { ...context, bytesPerToken };
    }
    case "ModelFailed":
      return event.data.kind === "overflow"
        ? { ...context, ceilingBytes: Math.floor(context.sent.bytes * SHRINK) }
        : context;
    case "TaskResumed":
      return { ...context, ceilingBytes: null };
    default:
      return context;
  }
}

/** The most that a request to this model may have, with room left for the reply. */
export function requestMaxBytes({ contextTokens, params }: ModelSettings, context: PromptContext): number {
  const ceiling = context.ceilingBytes ?? Infinity;
  if (contextTokens === null) return ceiling;
  const asked = params.max_completion_tokens ?? params.max_tokens;
  const forReply =
    typeof asked === "number" ? Math.min(asked, contextTokens / 2) : Math.min(contextTokens / 8, REPLY_TOKENS_MAX);
  return Math.min(ceiling, Math.floor((contextTokens - forReply) * context.bytesPerToken));
}
