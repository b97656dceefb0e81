import { badInput, PerdureError } from "../core/errors.ts";
import type { Instant } from "../core/time.ts";
import type { EventRef } from "../log/envelope.ts";
import { foldText } from "../search/terms.ts";
import type { MemoryContent, MemoryKind } from "./events.ts";

const MEMORY_TEXT_MAX_CHARS = 32_000;
const NAME_MAX_CHARS = 200;
export const ENTITIES_MAX = 32;

export interface NewMemory extends Partial<Omit<MemoryContent, "text">> {
  kind: MemoryKind;
  text: string;
  importance?: number;
  occurredAt?: Instant;
  expiresAt?: Instant | null;
  source?: EventRef;
  cited?: boolean;
}

export const DEFAULT_IMPORTANCE = 0.5;

export function checkMemory(memory: NewMemory): void {
  const { text, key, speaker, thread, entities = [], importance = DEFAULT_IMPORTANCE } = memory;
  if (text.trim() === "") throw badInput("The text is empty.");
  if (text.length > MEMORY_TEXT_MAX_CHARS)
    throw new PerdureError("LIMIT_EXCEEDED", `The text has more than ${MEMORY_TEXT_MAX_CHARS} characters. Split it.`);
  const hasLongName = [key, speaker, thread, ...entities].some((name) => (name?.length ?? 0) > NAME_MAX_CHARS);
  if (hasLongName || entities.length > ENTITIES_MAX) {
    throw badInput(
      `A key, speaker, thread or entity has at most ${NAME_MAX_CHARS} characters, and there are at most ${ENTITIES_MAX} entities.`,
    );
  }
  if (!(importance >= 0 && importance <= 1)) throw badInput("Importance is from 0 to 1.");
}

export function contentOfMemory({ text, key, speaker, thread, entities, metadata = null }: NewMemory): MemoryContent {
  return {
    text,
    key: storedKey(key),
    speaker: speaker || null,
    thread: thread || null,
    entities: entities ?? entitiesIn(text),
    metadata,
  };
}

/** A blank key counts as no key. */
export const storedKey = (key: NewMemory["key"]): string | null => key?.trim() || null;

/** Guesses the names in a text from capital letters in the middle of a sentence. */
function entitiesIn(text: string): string[] {
  const names = text.match(/(?<=[\p{L}\p{N},] )\p{Lu}[\p{L}\p{N}]+(?: \p{Lu}[\p{L}\p{N}]+){0,3}/gu) ?? [];
  return [...new Set(names)].filter((name) => name.length <= NAME_MAX_CHARS).slice(0, ENTITIES_MAX);
}

/** Gives the same result for texts that differ only in case, spacing and sentence punctuation. */
export function normalizedText(text: string): string {
  return foldText(text)
    .replace(/[.,!;:。、]+(?!\d)|\s+/g, " ")
    .replace(/ +/g, " ")
    .trim();
}
