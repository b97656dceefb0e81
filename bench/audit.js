// Search, verification and export on a large log, through the public API. docs/performance.md has the method.
import { parseArgs } from "node:util";
import { percentile, rounded, timed } from "./support/figures.js";
import { startServer } from "./support/server.js";

const { values: options } = parseArgs({ options: { sizes: { type: "string", default: "100000,1000000" } } });

// Each task makes 19 lookups and then a refund, which waits for its approval.
const CONFIG = `
const call = (name, order) => ({ tool_calls: [{ function: { name, arguments: JSON.stringify({ order }) } }] });
const complete = async ({ messages }) => {
  const [step, order] = [messages.filter(({ role }) => role === "tool").length, messages[1].content.split("\\n")[0]];
  return { choices: [{ message: step > 19 ? { content: "Refunded." } : call(step < 19 ? "lookup" : "refund", step < 19 ? order + step : order) }] };
};
const tool = { description: "A tool", input: { type: "object" }, run: ({ order }) => "Order " + order + " is in the warehouse." };
export default {
  models: { default: { complete } },
  tools: { lookup: { ...tool, effect: "read" }, refund: { ...tool, approval: true, auditFields: ["order"] } },
  agents: { bench: { instructions: "Refund.", tools: ["lookup", "refund"] } },
  limits: { requestsPerSecond: 100000 },
};`;
const EVENTS_FOR_A_TASK = 109;
const HEAP_MB = 256;

const server = await startServer(CONFIG, { node: [`--max-old-space-size=${HEAP_MB}`] });
const { queryWhenCaughtUp } = server;
let tasks = 0;

async function growTo(events) {
  while (tasks * EVENTS_FOR_A_TASK < events) {
    const count = Math.min(200, Math.ceil(events / EVENTS_FOR_A_TASK - tasks));
    const start = () =>
      server.query(
        `mutation { startTask(input: { agent: "bench", goal: "${tasks++}", subject: "customer-${tasks % 500}" }) { id } }`,
      );
    await Promise.all(Array.from({ length: count }, start));
    for (let approved = 0; approved < count; ) {
      await new Promise((done) => setTimeout(done, 200));
      const { nodes } = await queryWhenCaughtUp(
        "{ toolCalls(filter: { status: [AWAITING_APPROVAL] }, first: 1000) { nodes { id } } }",
      );
      await Promise.all(nodes.map(({ id }) => server.query(`mutation { approveToolCall(id: "${id}") { id } }`)));
      approved += nodes.length;
    }
  }
  await server.query("mutation { sealLog { number } }");
  await server.caughtUp();
}

async function medianMs(text) {
  const times = [];
  for (let round = 0; round < 21; round++) times.push(await timed(() => queryWhenCaughtUp(text)));
  return rounded(percentile(times, 0.5));
}

async function exportAll() {
  const headers = { authorization: `Bearer ${server.token}`, "content-type": "application/json" };
  const response = await fetch(`${server.url}/export`, { method: "POST", headers, body: '{"what": "events"}' });
  await response.body.pipeTo(new WritableStream());
}

try {
  const rows = {};
  for (const size of options.sizes.split(",").map(Number)) {
    await growTo(size);
    const since = new Date(Date.now() - 7 * 86_400_000).toISOString();
    const refunds = (first) =>
      `{ toolCalls(filter: { tool: "refund", since: "${since}" }, first: ${first}) { totalCount nodes { id auditFields approvals { actor at } } } }`;
    const verified = {};
    const row = {
      refunds: (await queryWhenCaughtUp(refunds(1))).totalCount,
      "100 refunds, ms": await medianMs(refunds(100)),
      "1,000 refunds, ms": await medianMs(refunds(1000)),
      "one order, ms": await medianMs('{ events(filter: { auditFields: { order: "77" } }) { nodes { type actor } } }'),
      "a word, ms": await medianMs('{ events(filter: { text: "7712" }) { nodes { type actor } } }'),
      "verify, s": rounded(
        (await timed(async () => Object.assign(verified, await server.query("{ verifyLog { ok events } }")))) / 1000,
      ),
      "export, s": rounded((await timed(exportAll)) / 1000),
    };
    if (!verified.ok) throw new Error("The log did not verify.");
    rows[`${verified.events} events`] = row;
  }
  console.table(rows);
  console.log(`The server's heap was limited to ${HEAP_MB} MB throughout.`);
} finally {
  await server.stop();
}
