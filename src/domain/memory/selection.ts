import type { JsonObject } from "../core/json.ts";
import { isoTime } from "../core/time.ts";
import type { Memory } from "./slot.ts";

/** The memories from which those for a prompt are chosen. */

interface PromptCandidates {
  /** Facts and preferences, the most important first. */
  profile: Memory[];
  procedures: Memory[];
  /** What the search found, the best first. */
  found: Memory[];
}

const BYTES_FOR_A_TOKEN = 3;
const LINE_BYTES = 60;
const SHORTEST_BYTES = 100;

export function shownMemory({ id, kind, key, speaker, occurredAt, text }: Memory): JsonObject {
  return {
    id,
    kind: kind.toLowerCase(),
    at: isoTime(occurredAt).slice(0, 10),
    ...(key !== null && { key }),
    ...(speaker !== null && { speaker }),
    text,
  };
}

/** An upper bound on how many memories fit in `tokens`, however short they are. */
export const mostThatFit = (tokens: number): number => Math.ceil((tokens * BYTES_FOR_A_TOKEN) / SHORTEST_BYTES);

/** Memories take a seventh of a request at most, so that none is cut in the middle. */
export const tokensWithin = (tokens: number, requestBytes: number): number =>
  Math.min(tokens, Math.floor(requestBytes / 7 / BYTES_FOR_A_TOKEN));

/** The profile gets up to half of the budget first, and then whatever procedures and search results leave. */
export function selectForPrompt({ profile, procedures, found }: PromptCandidates, tokens: number): Memory[] {
  const shown = new Map<string, Memory>();
  let room = tokens * BYTES_FOR_A_TOKEN;
  const take = (memories: Memory[], leaving = 0) => {
    for (const memory of memories) {
      const bytes =
        Buffer.byteLength(JSON.stringify([memory.key, memory.speaker, memory.text])) + LINE_BYTES + memory.id.length;
      if (shown.has(memory.id) || room - bytes < leaving) continue;
      shown.set(memory.id, memory);
      room -= bytes;
    }
  };
  take(profile, room / 2);
  for (const memories of [procedures, found, profile]) take(memories);
  return [...shown.values()];
}
