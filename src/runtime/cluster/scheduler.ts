import { hasCode } from "../../domain/errors.ts";
import { pause } from "../async/bell.ts";
import type { Logger } from "../logger.ts";
import type { Leadership } from "./leadership.ts";

/** Work that one process does for all. It must be safe to do twice, since a deposed leader may finish its round. */
export interface Job {
  name: string;
  run(): Promise<unknown>;
}

const ROUND_MS = 1000;

/** Runs the jobs once a round while this process leads. Gives the function that stops it. */
export function startScheduler(leadership: Leadership, jobs: Job[], logger: Logger): () => Promise<void> {
  const stopping = new AbortController();
  const loop = async () => {
    while (!stopping.signal.aborted) {
      for (const { name, run } of (await leadership.check()) ? jobs : []) {
        await run().catch(
          (err) => hasCode(err, "UNAVAILABLE") || logger.error({ job: name, err }, "A scheduled job failed"),
        );
      }
      await pause(ROUND_MS, stopping.signal);
    }
  };
  const running = loop();
  return () => {
    stopping.abort();
    return running;
  };
}
