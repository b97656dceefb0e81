import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { percentile, rounded } from "../support/figures.js";
import { startPerdure } from "../support/perdure.js";
import { sql } from "../support/postgres.js";
import { memoryMb } from "../support/process.js";

const SUBSCRIBERS = 1000;
const [TASKS, STEPS] = [50, 20];
const RUNS = 3;
/** A run repeats the workload, since Linux counts CPU time in hundredths of a second. */
const REPEATS = 4;
/** A new server compiles its code during the first runs, which varies more than what is measured. */
const WARM_RUNS = 3;

const future = (n) => new Date(Date.now() + 86_400_000 + n).toISOString();
const word = () => randomUUID().replaceAll("-", "");

/** No two filters are the same, and none matches the workload. */
const CASES = {
  "no subscribers": undefined,
  tasksUpdated: {
    field: "tasksUpdated",
    filters: [
      (n) => `subject: "customer-${n}"`,
      (n) => `agent: "agent-${n}"`,
      (n) => `trigger: "trigger-${n}"`,
      (n) => `agent: "bench", status: [FAILED], until: "${future(n)}"`,
      (n) => `failedTool: "tool-${n}"`,
      (n) => `since: "${future(n)}"`,
    ],
  },
  events: {
    field: "events",
    filters: [
      (n) => `subject: "customer-${n}"`,
      (n) => `agent: "bench", tool: "tool-${n}"`,
      (n) => `actor: "person-${n}"`,
      (n) => `type: ["TaskFailed"], until: "${future(n)}"`,
      (n) => `tool: "work", auditFields: { order: ${n} }`,
    ],
  },
  "events by text": { field: "events", filters: [() => `text: "${word()}"`] },
};

/** The CPU time of a process, with that of its children that have ended. */
function cpuMs(pid) {
  const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 15);
  return 10 * ticks.reduce((sum, each) => sum + Number(each), 0);
}

async function postmasterOf(url) {
  const [{ pid }] = await sql(url, "select pid from pg_stat_activity where backend_type = 'checkpointer'");
  return Number(/PPid:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
}

function postgresCpuMs(postmaster) {
  const children = readFileSync(`/proc/${postmaster}/task/${postmaster}/children`, "utf8").match(/\d+/g);
  try {
    return [postmaster, ...children].reduce((sum, pid) => sum + cpuMs(pid), 0);
  } catch (error) {
    // A backend has ended meanwhile, and its time has gone to the postmaster.
    if (error.code === "ENOENT" || error.code === "ESRCH") return postgresCpuMs(postmaster);
    throw error;
  }
}

/** Each subscriber has a connection of its own. `heard` gets whatever any of them is sent. */
async function subscribe(server, { field, filters }, heard) {
  const clients = [];
  for (let n = 0; n < SUBSCRIBERS; n++) {
    const client = server.connect({ retryAttempts: 0 });
    const hear = (message) => heard.push(message);
    const query = `subscription { ${field}(filter: { ${filters[n % filters.length](n)} }) { id } }`;
    client.subscribe({ query }, { next: hear, error: hear, complete() {} });
    await new Promise((connected) => client.on("connected", connected));
    clients.push(client);
  }
  await sleep(1000);
  return clients;
}

async function measure(server, postmaster, subscription) {
  const heard = [];
  const clients = subscription ? await subscribe(server, subscription, heard) : [];
  const used = () => [cpuMs(server.child.pid), postgresCpuMs(postmaster)];
  for (let n = 0; n < WARM_RUNS; n++) await server.run(TASKS, STEPS);
  const before = used();
  for (let n = 0; n < REPEATS; n++) await server.run(TASKS, STEPS);
  const [own, postgres] = used().map((ms, index) => (ms - before[index]) / (REPEATS * TASKS * STEPS));
  const memory = memoryMb(server.child.pid);
  if (heard.length > 0) throw new Error(`A subscriber was not idle: ${JSON.stringify(heard[0])}`);
  await Promise.all(clients.map((client) => client.dispose()));
  return { own, postgres, memory };
}

/** What subscribers that match nothing add to the CPU time of other work. Each run has a new server, to show its memory. */
export async function idleSubscribers(env) {
  const postmaster = await postmasterOf(env.DATABASE_URL);
  const runs = Object.fromEntries(Object.keys(CASES).map((name) => [name, []]));
  const server = await startPerdure({ limits: { requestsPerSecond: 100_000 } }, { env });
  try {
    for (let run = 0; run < RUNS; run++) {
      for (const [name, subscription] of Object.entries(CASES)) {
        runs[name].push(await measure(server, postmaster, subscription));
        await server.restart();
      }
    }
  } finally {
    await server.stop();
  }
  const median = (name, figure) => percentile(runs[name].map(figure), 0.5);
  const total = (name) => median(name, ({ own, postgres }) => own + postgres);
  const rowOf = (name) => ({
    "the server's CPU a step, ms": rounded(
      median(name, ({ own }) => own),
      3,
    ),
    "Postgres's CPU a step, ms": rounded(
      median(name, ({ postgres }) => postgres),
      3,
    ),
    "added to both, %": rounded(100 * (total(name) / total("no subscribers") - 1)),
    "memory, MB": median(name, ({ memory }) => memory),
  });
  return Object.fromEntries(Object.keys(CASES).map((name) => [name, rowOf(name)]));
}
