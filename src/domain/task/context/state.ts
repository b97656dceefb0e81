import type { ModelSettings } from "../../agent/definition.ts";
import type { TaskEvent } from "../events.ts";
import { changesPrompt } from "../memory/state.ts";
import type { Task } from "../task.ts";

export interface PromptContext {
  /** Whether the next request begins anew, as that of a task or a stage does. */
  fresh: boolean;
  /** The revision of the summary that stands for the turns which requests no longer carry. */
  summary: number | null;
  /** The messages of the previous request up to this index are in the summary, and not yet dropped. */
  summarized: number | null;
  /** Whether no reply follows the opening message yet, and the revisions whose texts have been joined to it. */
  opening: { open: boolean; joined: readonly number[] };
  /** The latest request: its size, and for a summary how far it reaches. */
  sent: { bytes: number; upTo: number | null };
  bytesPerToken: number;
  /** The size that requests stay under since a provider refused one as too long. */
  ceilingBytes: number | null;
}

/** Fewer than English has, so that code, JSON and Chinese fit too. A provider's counts can only lower it. */
const BYTES_PER_TOKEN = 3;
const SHRINK = 0.7;
/** The system message and the opening one come before the first turn. */
export const FIRST_TURN = 2;
const REPLY_TOKENS_MAX = 8192;

export const NEW_CONTEXT: PromptContext = {
  opening: { open: true, joined: [] },
  fresh: true,
  summary: null,
  summarized: null,
  sent: { bytes: 0, upTo: null },
  bytesPerToken: BYTES_PER_TOKEN,
  ceilingBytes: null,
};

export function evolveContext({ context, conversation, memory }: Task, event: TaskEvent): PromptContext {
  const { opening } = context;
  switch (event.type) {
    case "StageStarted":
      return { ...context, opening: NEW_CONTEXT.opening, fresh: true, summary: null, summarized: null };
    case "MemoriesRecalled":
      // Memories are in the opening message, which is written anew as it is after a summary.
      return changesPrompt(memory, event) && !context.fresh
        ? { ...context, summarized: context.summarized ?? FIRST_TURN }
        : context;
    case "ModelRequested": {
      const joined = opening.open
        ? [...opening.joined, ...conversation.unseen.filter((revision) => revision > 0)]
        : opening.joined;
      return {
        ...context,
        opening: { ...opening, joined },
        fresh: false,
        summarized: null,
        sent: { bytes: event.data.bytes, upTo: null },
      };
    }
    case "SummaryRequested":
      return { ...context, sent: { bytes: event.data.bytes, upTo: event.data.upTo } };
    case "SummaryWritten":
      return {
        ...context,
        opening: { open: false, joined: [] },
        summary: event.revision,
        summarized: context.sent.upTo,
      };
    case "ModelReplied": {
      const bytesPerToken = Math.max(1, Math.min(BYTES_PER_TOKEN, context.sent.bytes / event.data.usage.inputTokens));
      return { ...context, bytesPerToken, opening: opening.open ? { ...opening, open: false } : opening };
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
