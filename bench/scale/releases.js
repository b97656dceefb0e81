// This build against the first release, in turns on one Postgres server.
import { medians, rounded, timed } from "../support/figures.js";
import { startPerdure } from "../support/perdure.js";
import { cpuSeconds, memoryMb } from "../support/process.js";
import { firstRelease } from "../support/release.js";

const RUNS = Number(process.env.BENCH_RUNS ?? 3);

/** Gives the medians of what `measure` finds on a new server and database of each build. */
async function compared(postgres, name, settings, measure, node = []) {
  const builds = { "this build": undefined, "0.1.0": firstRelease() };
  const runs = { "this build": [], "0.1.0": [] };
  for (let run = 0; run < RUNS; run++) {
    for (const [build, root] of Object.entries(builds)) {
      const env = { DATABASE_URL: await postgres.database(`${name}_${run}_${root ? "old" : "new"}`) };
      const server = await startPerdure({ ...settings, hasWorkflows: false }, { env, root, node });
      runs[build].push(await measure(server).finally(server.stop));
    }
  }
  return Object.fromEntries(Object.entries(runs).map(([build, each]) => [build, medians(each)]));
}

export function crowd(_env, postgres) {
  const [tasks, steps] = [2000, 20];
  const settings = { latencyMs: 1000, worker: { concurrency: tasks }, limits: { requestsPerSecond: 100_000 } };
  return compared(postgres, "crowd", settings, async (server) => {
    const cpuBefore = cpuSeconds(server.child.pid);
    const ms = await timed(() => server.runCrowd(tasks, steps));
    return {
      "steps a second": Math.round((tasks * steps * 1000) / ms),
      "of the ideal, %": Math.round((100 * (steps + 1) * 1000) / ms),
      "the server's CPU, % of a core": Math.round((100_000 * (cpuSeconds(server.child.pid) - cpuBefore)) / ms),
      "peak memory, MB": memoryMb(server.child.pid, "VmHWM"),
      "lists unavailable": server.unavailable,
    };
  });
}

export function rebuild(_env, postgres) {
  const measure = async (server) => {
    await server.run(100, 100);
    await server.query("mutation { sealLog { number } }");
    const { events, seconds } = await server.query("mutation { rebuild { events seconds } }");
    return { events, seconds: rounded(seconds), "events a second": Math.round(events / seconds) };
  };
  return compared(postgres, "rebuild", { model: { contextTokens: 32_000 } }, measure, ["--max-old-space-size=256"]);
}
