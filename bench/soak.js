// A steady load for a long time. It exits 1 if memory, connections or the queue grow. docs/performance.md has the method.
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { percentile } from "./support/figures.js";
import { startPerdure } from "./support/perdure.js";
import { sql, startPostgres } from "./support/postgres.js";
import { memoryMb } from "./support/process.js";

const { values } = parseArgs({
  options: { minutes: { type: "string", default: "20" }, rate: { type: "string", default: "20" } },
});
const [totalMs, rate] = [Number(values.minutes) * 60_000, Number(values.rate)];
const SAMPLES = 40;

const postgres = await startPostgres();
// A fork stops at its first call, whose arguments are random, and would log a warning.
const env = { DATABASE_URL: await postgres.database("soak"), PERDURE_LOG_LEVEL: "error" };
const server = await startPerdure({ latencyMs: 200 }, { env });

/** Tasks are about 500 subjects. One in ten is followed on a new connection, one in ten cancelled and one in ten forked. */
async function visit(n) {
  const id = await server.start(4, { subject: `customer-${n % 500}` });
  if (n % 10 === 1)
    await server
      .query(`mutation { cancelTask(taskId: "${id}") { id } }`)
      .catch((error) => error.code === "CONFLICT" || Promise.reject(error));
  if (n % 10 !== 0) return;
  const client = server.connect({ retryAttempts: 0 });
  for await (const { data } of client.iterate({ query: `subscription { taskUpdated(taskId: "${id}") { status } }` })) {
    if (data.taskUpdated.status === "COMPLETED") break;
  }
  await client.dispose();
  await server.query(`mutation { forkTask(input: { taskId: "${id}" }) { id } }`);
}

async function sample() {
  const [{ connections }] = await sql(
    env.DATABASE_URL,
    "select count(*)::int as connections from pg_stat_activity where application_name = 'perdure'",
  );
  return { memoryMb: memoryMb(server.child.pid), connections, open: await server.count("QUEUED, RUNNING") };
}

try {
  const [began, samples, errors] = [performance.now(), [], []];
  let started = 0;
  for (let elapsed = 0; samples.length < SAMPLES; elapsed = performance.now() - began) {
    while (started < (elapsed / 1000) * rate) visit(started++).catch((error) => errors.push(error.message));
    if (elapsed >= ((samples.length + 1) * totalMs) / SAMPLES) samples.push(await sample());
    await sleep(20);
  }
  const stuck = await server.count("FAILED, PAUSED, WAITING", "kind: [REAL]");
  if (stuck > 0) errors.push(`${stuck} tasks failed, paused or wait.`);
  const quarters = [0, 1, 2, 3].map((quarter) => {
    const some = samples.slice((quarter * SAMPLES) / 4, ((quarter + 1) * SAMPLES) / 4);
    return Object.fromEntries(
      Object.keys(some[0]).map((name) => [
        name,
        percentile(
          some.map((each) => each[name]),
          0.5,
        ),
      ]),
    );
  });
  console.table(quarters);
  // Caches are still filling in the first half.
  const grown = Object.keys(quarters[0]).filter((name) => quarters[3][name] > 1.1 * quarters[2][name] + 10);
  console.log(`${started} tasks. Errors: ${errors.length} ${errors[0] ?? ""}\nGrown: ${grown.join(", ") || "nothing"}`);
  process.exitCode = Number(grown.length + errors.length > 0);
} finally {
  await server.stop();
  await postgres.stop();
}
