import { subjectStream } from "../../domain/log/streams.ts";
import type { EventStore } from "./event-store.ts";
import type { Keyring, Subject } from "./keyring.ts";

export class MissingKeyError extends Error {
  override readonly name = "MissingKeyError";

  constructor(ref: string) {
    super(
      `The key of subject ${ref} is missing, and no erasure is logged. Restore the perdure_keys schema from a backup.`,
    );
  }
}

/** The subject behind a reference in the log. Null once it has been erased. */
export async function subjectOf(ref: string, keyring: Keyring, store: EventStore): Promise<Subject | null> {
  const subject = await keyring.byRef(ref);
  if (subject) return subject;
  const history = await store.read(subjectStream(ref), 0, 1000);
  if (history.some(({ type }) => type === "SubjectErased")) return null;
  throw new MissingKeyError(ref);
}
