import type { SealingKey } from "../../domain/log/sealing.ts";

/** The end user that a task is about. The log knows only `ref`, which is also the id of the key. */
export interface Subject {
  ref: string;
  name: string;
  key: SealingKey;
}

export interface Keyring {
  /** Makes the reference and the key on first use. */
  ensure(name: string): Promise<Subject>;
  byName(name: string): Promise<Subject | undefined>;
  byRef(ref: string): Promise<Subject | undefined>;
}
