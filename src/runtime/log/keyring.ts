import type { SealingKey } from "../../domain/log/sealing.ts";

/** The end user that a task is about. The log knows only `ref`, which is also the id of the key. */
export interface Subject {
  ref: string;
  name: string;
  key: SealingKey;
}

/** How long a process may go on using a key that it has read. An erasure waits this out. */
export const KEY_CACHE_MS = 2000;

export interface Keyring {
  /** Makes the reference and the key on first use. */
  ensure(name: string): Promise<Subject>;
  byName(name: string): Promise<Subject | undefined>;
  byRef(ref: string): Promise<Subject | undefined>;
  /** Keys for single items, each wrapped by its subject's. Gives their ids, which `itemKeyOwner` can read. */
  createItemKeys(subjects: readonly (Subject | null)[]): Promise<string[]>;
  /** Never cached, so one that is destroyed is gone for every process at once. */
  itemKey(id: string): Promise<SealingKey | undefined>;
  destroyItemKeys(ids: readonly string[]): Promise<void>;
  /** With its name, its items' keys and their vectors. Says whether it was there. */
  destroy(ref: string): Promise<boolean>;
}

/** An item key's id is its subject's reference, a slash, and a name. Undefined for the id of a subject's own key. */
export function itemKeyOwner(keyId: string): string | null | undefined {
  return keyId.includes("/") ? keyId.slice(0, keyId.indexOf("/")) || null : undefined;
}
