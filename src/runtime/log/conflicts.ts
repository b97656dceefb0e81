import { PerdureError } from "../../domain/core/errors.ts";
import { WrongRevisionError } from "./event-store.ts";

const CONFLICTS_MAX = 100;

/**
 * Runs `attempt`, which loads a stream, decides and appends, and runs it again whenever another writer appended first.
 * After many conflicts it fails as `UNAVAILABLE` with `busyMessage`. Without that message it never gives up.
 */
export async function decideAndAppend<T>(attempt: (conflicts: number) => Promise<T>, busyMessage?: string): Promise<T> {
  for (let conflicts = 0; busyMessage === undefined || conflicts < CONFLICTS_MAX; conflicts++) {
    try {
      return await attempt(conflicts);
    } catch (error) {
      if (!(error instanceof WrongRevisionError)) throw error;
    }
  }
  throw new PerdureError("UNAVAILABLE", busyMessage);
}
