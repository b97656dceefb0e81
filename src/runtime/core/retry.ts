import { hasCode } from "../../domain/core/errors.ts";
import { backoffMs } from "../../domain/core/time.ts";
import type { Clock } from "./clock.ts";
import { pause } from "./notifier.ts";

/** How long to wait out an outage: a time in milliseconds, or until the signal aborts. */
export type Deadline = number | AbortSignal;

/** A caller is waiting, so a command rides out a blip and no more. */
export const COMMAND_DEADLINE_MS = 2000;

/** Repeats work that is safe to repeat for as long as it fails with `UNAVAILABLE`. */
export async function retryWhileUnavailable<T>(
  clock: Clock,
  deadline: Deadline,
  work: () => Promise<T>,
  onFailure?: (error: unknown) => void,
): Promise<T> {
  const signal = typeof deadline === "number" ? undefined : deadline;
  const endsAt = typeof deadline === "number" ? clock.elapsedMs() + deadline : Infinity;
  for (let failures = 0; ; failures++) {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, "UNAVAILABLE") || signal?.aborted || clock.elapsedMs() >= endsAt) throw error;
      onFailure?.(error);
      await pause(clock, backoffMs(failures, 50, 1000), signal);
    }
  }
}
