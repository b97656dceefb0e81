// One load on more and more processes.
import { randomBytes } from "node:crypto";
import { medians, rounded } from "../support/figures.js";
import { startPerdure } from "../support/perdure.js";
import { busyMs, bytesRead, cpuSeconds } from "../support/process.js";

const RUNS = Number(process.env.BENCH_RUNS ?? 3);
const [TASKS, STEPS] = [400, 10];
/** Each process compiles its code anew, so each gets about this many steps first. */
const WARM_STEPS = 4000;

/** Runs the load on one API process and those workers and projectors. A figure of a process is the largest among them. */
async function measure(postgres, { workers, projectors }) {
  const env = {
    DATABASE_URL: await postgres.database(`processes_${randomBytes(4).toString("hex")}`),
    PERDURE_MASTER_KEY: randomBytes(32).toString("base64"),
  };
  const settings = {
    latencyMs: 1000,
    worker: { concurrency: TASKS / workers },
    projector: { partitions: projectors },
    limits: { requestsPerSecond: 100_000 },
  };
  const roles = ["api,scheduler", ...Array(projectors).fill("projector"), ...Array(workers).fill("worker")];
  const servers = [];
  try {
    for (const role of roles)
      servers.push(await startPerdure(settings, { env: { ...env, DATABASE_POOL_SIZE: "6" }, args: ["--roles", role] }));
    const [api] = servers;
    await api.runCrowd(TASKS, (workers * WARM_STEPS) / TASKS, "warm");
    const usage = () => servers.map(({ child: { pid } }) => ({ bytes: bytesRead(pid), ms: 1000 * cpuSeconds(pid) }));
    const runs = [];
    for (let run = 0; run < RUNS; run++) {
      const [before, busyBefore] = [usage(), busyMs()];
      await api.runCrowd(TASKS, STEPS);
      const after = usage();
      const most = (role, figure) =>
        Math.max(...roles.map((each, n) => (each === role ? after[n][figure] - before[n][figure] : 0))) /
        (TASKS * STEPS);
      runs.push({
        "all CPU, ms a step": rounded((busyMs() - busyBefore) / (TASKS * STEPS), 2),
        "a worker reads, B a step": Math.round(most("worker", "bytes")),
        "its CPU, ms": rounded(most("worker", "ms"), 3),
        "a projector reads, B a step": Math.round(most("projector", "bytes")),
        "and its CPU, ms": rounded(most("projector", "ms"), 3),
      });
    }
    return { ...medians(runs), "lists unavailable": api.unavailable };
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}

export async function processes(_env, postgres) {
  const rows = {};
  for (const [workers, projectors] of [
    [1, 1],
    [2, 1],
    [4, 1],
    [8, 1],
    [1, 2],
  ])
    rows[`workers: ${workers}, projectors: ${projectors}`] = await measure(postgres, { workers, projectors });
  return rows;
}
