// What archiving saves and costs, on a real S3 server. docs/performance.md has the method.
import { parseArgs } from "node:util";
import { percentile, rounded, timed } from "./support/figures.js";
import { startPerdure } from "./support/perdure.js";
import { sql, startPostgres } from "./support/postgres.js";
import { S3_ENVIRONMENT, startSeaweed } from "./support/seaweed.js";

const { values: options } = parseArgs({ options: { runs: { type: "string", default: "1000x20,2000x100" } } });
const HEAP_MB = 256;
const OPENED = 15;
const OPEN = `query ($id: ID!) { task(id: $id) { status stateBar goal reply archived story(first: 50) { nodes { sentence text } } } }`;

/** Postgres gives the space of deleted rows to later ones. It returns it to the disk only on a full vacuum. */
async function sizesIn(url) {
  await sql(url, "vacuum full");
  const rows = await sql(
    url,
    `select schemaname || '.' || tablename as name, pg_total_relation_size(schemaname || '.' || tablename)::float8 as bytes
     from pg_tables where schemaname like 'perdure%'`,
  );
  return new Map(rows.map(({ name, bytes }) => [name, bytes]));
}

const sum = (sizes) => [...sizes.values()].reduce((total, bytes) => total + bytes, 0);

/** The server is restarted "once" or for "each" task. The tasks lie too far apart to share a segment, so none is cached. */
async function openTimes(server, restarts) {
  const { nodes } = await server.query("{ tasks(first: 1000) { nodes { id } } }");
  const times = [];
  for (let round = 0; round < OPENED; round++) {
    if (round === 0 || restarts === "each") await server.restart();
    await server.query("{ tasks(first: 1) { nodes { id } } }");
    const { id } = nodes[Math.floor((round * nodes.length) / OPENED)];
    times.push(await timed(() => server.query(OPEN, { id })));
  }
  return { median: rounded(percentile(times, 0.5), 0), slowest: rounded(percentile(times, 1), 0) };
}

async function measure(postgres, s3, tasks, steps) {
  const url = await postgres.database(`archive_${tasks}_${steps}`);
  const settings = {
    archive: { to: "s3://plain/bench", endpoint: s3.endpoint, after: "0s" },
    limits: { requestsPerSecond: 100_000 },
  };
  // With no scheduler, nothing is archived before it is measured.
  const server = await startPerdure(settings, {
    env: { DATABASE_URL: url, PERDURE_MASTER_KEY: Buffer.alloc(32, 1).toString("base64"), ...S3_ENVIRONMENT },
    args: ["--roles", "api,worker,projector"],
    node: [`--max-old-space-size=${HEAP_MB}`, "--no-warnings"],
  });
  const settled = () => server.query("mutation { sealLog { number } }").then(() => server.caughtUp());
  try {
    await server.caughtUp();
    const empty = await sizesIn(url);
    for (let started = 0; started < tasks; started += 200) {
      await server.runCrowd(Math.min(200, tasks - started), steps);
      await settled();
    }
    const before = await sizesIn(url);
    const hot = await openTimes(server, "each");
    const done = {};
    const archiveMs = await timed(async () =>
      Object.assign(done, await server.query("mutation { archiveLog { streams events bytes skipped } }")),
    );
    if (done.streams < tasks || done.skipped > 0) throw new Error(`Not all was archived: ${JSON.stringify(done)}`);
    await settled();
    const after = await sizesIn(url);
    const kept = [...after].map(([name, bytes]) => [name, rounded((bytes - empty.get(name)) / tasks, 0)]);
    console.log(
      `Bytes for each task after ${tasks} x ${steps}:`,
      Object.fromEntries(kept.filter(([, bytes]) => bytes > 20)),
    );

    const [first, later] = [await openTimes(server, "each"), await openTimes(server, "once")];
    const verified = {};
    const verifyMs = await timed(async () => Object.assign(verified, await server.query("{ verifyLog { ok } }")));
    if (!verified.ok) throw new Error("The log did not verify.");
    const rebuilt = await server.query("mutation { rebuild { seconds } }");
    return {
      events: done.events,
      "hot before, KB a step": rounded((sum(before) - sum(empty)) / tasks / steps / 1000, 2),
      "hot after, %": rounded((100 * (sum(after) - sum(empty))) / (sum(before) - sum(empty))),
      "archive, KB a step": rounded(done.bytes / tasks / steps / 1000, 2),
      "archiving, s": rounded(archiveMs / 1000),
      "open in a running process, ms": later,
      "open in a new process, ms": first,
      "the same while it was hot, ms": hot,
      "verify, s": rounded(verifyMs / 1000),
      "rebuild, s": rounded(rebuilt.seconds),
    };
  } finally {
    await server.stop();
  }
}

const [postgres, s3] = [await startPostgres(), await startSeaweed()];
try {
  const rows = {};
  for (const run of options.runs.split(",")) rows[run] = await measure(postgres, s3, ...run.split("x").map(Number));
  console.dir(rows, { depth: 3 });
  console.log(`The server's heap was limited to ${HEAP_MB} MB throughout.`);
} finally {
  await Promise.all([postgres.stop(), s3.stop()]);
}
