import { hasCode } from "../../domain/errors.ts";
import { backoffMs } from "../../domain/time.ts";
import { pause } from "./bell.ts";

/** How long to wait out an outage: a time in milliseconds, or until the signal aborts. */
export type Patience = number | AbortSignal;

/** A caller is waiting, so a command rides out a blip and no more. */
export const COMMAND_PATIENCE_MS = 2000;

/** Repeats work that is safe to repeat for as long as it fails with `UNAVAILABLE`. */
export async function outlast<T>(patience: Patience, work: () => Promise<T>): Promise<T> {
  const signal = typeof patience === "number" ? undefined : patience;
  const deadline = typeof patience === "number" ? performance.now() + patience : Infinity;
  for (let failures = 0; ; failures++) {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, "UNAVAILABLE") || signal?.aborted || performance.now() >= deadline) throw error;
      await pause(backoffMs(failures, 50, 1000), signal);
    }
  }
}
