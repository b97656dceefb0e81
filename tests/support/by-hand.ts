import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { backgroundJobs } from "../../src/app/core/roles.ts";
import { SYSTEM_CLOCK } from "../../src/runtime/core/clock.ts";
import { launch } from "./app.ts";
import { command } from "./command.ts";
import { scratchFolder } from "./scratch.ts";

/** The machine's clock, which a test can put forward. */
export function forwardClock() {
  let aheadMs = 0;
  return {
    ...SYSTEM_CLOCK,
    now: () => Date.now() + aheadMs,
    elapsedMs: () => SYSTEM_CLOCK.elapsedMs() + aheadMs,
    skip(ms) {
      aheadMs += ms;
    },
  };
}

/** The whole product with no scheduler. `round` runs the scheduler's real jobs of these names once, in that order. */
export async function launchByHand(parts, { stores = undefined, clock = forwardClock() } = {}) {
  const api = await launch(parts, stores, { roles: ["api", "worker", "projector"], clock });
  const jobs = backgroundJobs(api.app.core);
  const cwd = scratchFolder();
  return {
    ...api,
    clock,
    cwd,
    async round(...names) {
      for (const name of names) await jobs.find((job) => job.name === name).run(new AbortController().signal);
    },
    /** Runs the command in `cwd`, as an auditor. */
    perdure: (...args) => command(args, { cwd, env: { PERDURE_URL: api.app.url, PERDURE_TOKEN: "auditor" } }),
    /** Runs the command in `cwd`, with no way to the server. */
    offline: (...args) => command(args, { cwd }),
    save: (name, text) => writeFileSync(join(cwd, name), text),
  };
}
