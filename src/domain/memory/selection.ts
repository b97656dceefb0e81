import type { JsonObject } from "../json.ts";
import { isCharacter, termsOf } from "../search/terms.ts";
import { isoTime } from "../time.ts";
import { coverage } from "./content.ts";
import type { Memory } from "./slot.ts";

/** What a prompt is given. */

export interface Findable {
  /** Facts and preferences, the most important first. */
  profile: Memory[];
  procedures: Memory[];
  /** What the search found, the best first. */
  found: Memory[];
  /** Earlier versions of keyed memories, each with the text that took its place. */
  superseded: { old: Memory; text: string }[];
}

const BYTES_FOR_A_TOKEN = 3;
const LINE_BYTES = 60;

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

/** Whether it says, as of an earlier time, what has since been corrected. */
export function isOvertaken(memory: Memory, superseded: Findable["superseded"]): boolean {
  return (
    memory.kind === "EPISODE" &&
    superseded.some(({ old, text }) => {
      const lasting = termsOf(text);
      const dropped = [...new Set(termsOf(old.text))].filter((term) => !lasting.includes(term) && !isCharacter(term));
      const added = lasting.filter((term) => !termsOf(old.text).includes(term) && !isCharacter(term));
      return (
        Math.min(memory.occurredAt, memory.storedAt) <= (old.endedAt ?? 0) &&
        coverage(dropped, memory.text) >= 0.5 &&
        coverage(added, memory.text) < 1
      );
    })
  );
}

/** The profile may take half of the budget before anything else, and what the others leave of the rest. */
export function selectForPrompt(
  { profile, procedures, found, superseded }: Findable,
  tokens: number,
): { shown: Memory[]; overtaken: string[] } {
  const shown = new Map<string, Memory>();
  const overtaken = [...profile, ...found].filter((memory) => isOvertaken(memory, superseded)).map(({ id }) => id);
  let room = tokens * BYTES_FOR_A_TOKEN;
  const take = (memories: Memory[], leaving = 0) => {
    for (const memory of memories) {
      const bytes =
        Buffer.byteLength(JSON.stringify([memory.key, memory.speaker, memory.text])) + LINE_BYTES + memory.id.length;
      if (shown.has(memory.id) || overtaken.includes(memory.id) || room - bytes < leaving) continue;
      shown.set(memory.id, memory);
      room -= bytes;
    }
  };
  take(profile, room / 2);
  for (const memories of [procedures, found, profile]) take(memories);
  return { shown: [...shown.values()], overtaken: [...new Set(overtaken)] };
}
