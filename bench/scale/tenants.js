import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { percentile, rounded, timed } from "../support/figures.js";
import { startPerdure } from "../support/perdure.js";

const BACKLOG = 10_000;
const ROUNDS = 10;
const limits = { requestsPerSecond: 100_000 };

async function inParallel(count, work) {
  let next = 0;
  const each = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: 30 }, each));
}

const timeOf = ({ at }) => Date.parse(at);

/** How long after a place came free in a full worker a task of another tenant asked its model, by the log's times. */
async function oneTurn(server, tenant) {
  const queued = await server.count("QUEUED");
  const id = await server.start(0, { tenant });
  await server.untilEnded(id);
  const { events } = await server.query(`{ task(id: "${id}") { events { nodes { type at position } } } }`);
  const [started, asked] = ["TaskStarted", "ModelRequested"].map((type) =>
    events.nodes.find((event) => event.type === type),
  );
  const {
    nodes: [freed],
  } = await server.queryWhenCaughtUp(
    `{ events(filter: { tenant: "big", type: ["TaskCompleted"] }, after: "${started.position}", first: 1) { nodes { at } } }`,
  );
  return { queued, ms: Math.max(0, timeOf(asked) - timeOf(freed)) };
}

/** One tenant has a backlog, and others send one task at a time. */
async function turnsWith(env, concurrency, latencyMs, spare) {
  const server = await startPerdure(
    { latencyMs, worker: { concurrency }, limits },
    { env, args: ["--roles", "api,projector"] },
  );
  try {
    await inParallel(BACKLOG + spare - (await server.count("QUEUED")), () => server.start(0, { tenant: "big" }));
    await server.caughtUp();
    await server.restart([]);
    await sleep(2000);
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++) rounds.push(await oneTurn(server, `small-${round % 3}`));
    const waits = rounds.map(({ ms }) => ms);
    return {
      "median, ms": percentile(waits, 0.5),
      "slowest, ms": Math.max(...waits),
      "fewest queued": Math.min(...rounds.map(({ queued }) => queued)),
    };
  } finally {
    await server.stop();
  }
}

export async function turns({ DATABASE_URL }) {
  // The second server takes over the first one's backlog.
  const env = { DATABASE_URL, PERDURE_MASTER_KEY: randomBytes(32).toString("base64") };
  return {
    "1 place, 2 s a task": await turnsWith(env, 1, 2000, 100),
    "500 places, 5 s a task": await turnsWith(env, 500, 5000, 9000),
  };
}

const LISTS = {
  tasks: "tasks(filter: { tenant: $tenant }, first: 50) { totalCount nodes { id status goal } }",
  "tasks by status":
    "tasks(filter: { tenant: $tenant, status: [COMPLETED] }, first: 50, newestFirst: true) { totalCount nodes { id } }",
  toolCalls: "toolCalls(filter: { tenant: $tenant }, first: 50) { totalCount nodes { id status } }",
  events: "events(filter: { tenant: $tenant }, first: 50) { totalCount nodes { id type } }",
  "events by type":
    'events(filter: { tenant: $tenant, type: ["TaskCompleted"] }, first: 50) { totalCount nodes { id } }',
  memories: 'memories(filter: { tenant: $tenant, agent: "bench" }, first: 50) { totalCount nodes { id text } }',
  statistics: "statistics(filter: { tenant: $tenant }) { tasks totalCostUsd }",
};

/** The same tenant's lists, while it is alone and after 999 others have come, with 200 times its tasks among them. */
export async function tenantLists(env) {
  const server = await startPerdure({ limits }, { env });
  const fill = async (tasks, tenantOf) => {
    await inParallel(tasks, async (index) => {
      const tenant = tenantOf(index);
      await server.start(1, { tenant });
      await server.query(
        `mutation { remember(memories: [{ tenant: "${tenant}", agent: "bench", kind: FACT, text: "Fact ${index}." }]) { id } }`,
      );
    });
    while ((await server.count("QUEUED")) + (await server.count("RUNNING")) > 0) await sleep(500);
    await server.caughtUp();
  };
  const measure = async () => {
    await server.restart();
    const medians = {};
    for (const [name, list] of Object.entries(LISTS)) {
      const times = [];
      for (let round = 0; round < 120; round++)
        times.push(await timed(() => server.query(`query ($tenant: String) { ${list} }`, { tenant: "ours" })));
      medians[name] = rounded(percentile(times.slice(20), 0.5));
    }
    return medians;
  };
  try {
    await fill(100, () => "ours");
    const alone = await measure();
    await fill(20_000, (index) => `other-${index % 999}`);
    return { "1 tenant, ms": alone, "1,000 tenants, ms": await measure() };
  } finally {
    await server.stop();
  }
}
