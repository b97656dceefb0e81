// This build against the first release, in turns on one Postgres server.
import { randomBytes } from "node:crypto";
import { medians, rounded, timed } from "../support/figures.js";
import { startPerdure } from "../support/perdure.js";
import { cpuSeconds, memoryMb } from "../support/process.js";
import { firstRelease } from "../support/release.js";

const RUNS = Number(process.env.BENCH_RUNS ?? 3);

const BUILDS = { "this build": () => undefined, "0.1.0": firstRelease };

/** Gives the medians of what `measure` finds for each build, in turns. */
async function compared(measure) {
  const runs = { "this build": [], "0.1.0": [] };
  for (let run = 0; run < RUNS; run++) for (const build of Object.keys(BUILDS)) runs[build].push(await measure(build));
  return Object.fromEntries(Object.entries(runs).map(([build, each]) => [build, medians(each)]));
}

async function serverOf(build, postgres, settings, node = []) {
  const env = { DATABASE_URL: await postgres.database(`release_${randomBytes(4).toString("hex")}`) };
  return startPerdure({ ...settings, hasWorkflows: false }, { env, root: BUILDS[build](), node });
}

export function crowd(_env, postgres) {
  const [tasks, steps] = [2000, 20];
  const settings = { latencyMs: 1000, worker: { concurrency: tasks }, limits: { requestsPerSecond: 100_000 } };
  return compared(async (build) => {
    const server = await serverOf(build, postgres, settings);
    try {
      const cpuBefore = cpuSeconds(server.child.pid);
      const ms = await timed(() => server.runCrowd(tasks, steps));
      return {
        "steps a second": Math.round((tasks * steps * 1000) / ms),
        "of the ideal, %": Math.round((100 * (steps + 1) * 1000) / ms),
        "the server's CPU, % of a core": Math.round((100_000 * (cpuSeconds(server.child.pid) - cpuBefore)) / ms),
        "peak memory, MB": memoryMb(server.child.pid, "VmHWM"),
        "lists unavailable": server.unavailable,
      };
    } finally {
      await server.stop();
    }
  });
}

export async function rebuild(_env, postgres) {
  const servers = {};
  try {
    for (const build of Object.keys(BUILDS)) {
      servers[build] = await serverOf(build, postgres, { model: { contextTokens: 32_000 } }, [
        "--max-old-space-size=256",
      ]);
      for (let round = 0; round < 3; round++) await servers[build].run(100, 100);
    }
    return await compared(async (build) => {
      const { events, seconds } = await servers[build].query("mutation { rebuild { events seconds } }");
      return { events, seconds: rounded(seconds), "events a second": Math.round(events / seconds) };
    });
  } finally {
    await Promise.all(Object.values(servers).map((server) => server.stop()));
  }
}
