import { taskStream } from "../../src/domain/log/streams.ts";
import { gate, sleep } from "./async.ts";

const STALL_MS = 30_000;
const POLL_MS = { first: 20, last: 150, withFeed: 400 };
/** A task that goes from step to step writes many of these, and a test seldom waits for what they change. */
const STEP_EVENTS = new Set(["ModelRequested", "ModelReplied", "ToolCallAssessed", "ToolCallSucceeded"]);

/**
 * Runs `check` until it does not throw, and gives its result. It fails when `revision` has stalled, not on a slow run.
 * A check costs as much as a step of the task, so checks are spaced out, and an event in the feed brings the next forward.
 */
export async function untilTaskPasses(check, { id, feed, revision = () => undefined }) {
  let changed = gate();
  const stopListening = feed?.onEvent(taskStream(id), ({ type }) => STEP_EVENTS.has(type) || changed.open());
  let last = { revision: undefined, at: performance.now() };
  try {
    for (let pauseMs = POLL_MS.first; ; pauseMs = Math.min(1.5 * pauseMs, POLL_MS.last)) {
      const spacing = sleep(pauseMs);
      changed = gate();
      try {
        return await check();
      } catch (error) {
        if (revision() !== last.revision) last = { revision: revision(), at: performance.now() };
        if (performance.now() - last.at > STALL_MS) throw error;
      }
      await spacing;
      if (feed) await Promise.race([changed.opened, sleep(POLL_MS.withFeed)]);
    }
  } finally {
    stopListening?.();
  }
}
