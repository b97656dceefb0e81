// Recall and speed of memory through the public API. docs/performance.md has the method.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { percentile, randomFrom, rounded, timed } from "./support/figures.js";
import { ROOT, startServer } from "./support/server.js";

const { values: options } = parseArgs({
  options: {
    data: { type: "string", default: join(ROOT, "../shared/data/memory") },
    sizes: { type: "string", default: "10000,100000" },
    // The base URL of an embedder, and the name of its model.
    embedder: { type: "string" },
    model: { type: "string", default: "default" },
    "held-out": { type: "boolean", default: false },
  },
});
const [locomo, cmrc] = ["locomo", "cmrc"].map((name) =>
  JSON.parse(readFileSync(join(options.data, `${name}.json`), "utf8")),
);

/** The fusion was tuned on the first two conversations, and on the first 290 questions of CMRC. */
if (options["held-out"]) {
  locomo.splice(0, 2);
  cmrc[0].questions.splice(0, 290);
}

const embedder = options.embedder && { baseUrl: options.embedder, model: options.model };
const server = await startServer(`export default {
  models: { default: { complete: () => Promise.reject(new Error("No model is called.")) } },
  agents: { bench: { instructions: "None." } },
  memory: ${JSON.stringify({ embedder })},
};`);

async function remember(subject, memories) {
  for (let from = 0; from < memories.length; from += 1000) {
    const inputs = memories
      .slice(from, from + 1000)
      .map(({ id, ...memory }) => ({ ...memory, agent: "bench", subject, kind: "EPISODE", metadata: { id } }));
    await server.query("mutation ($inputs: [MemoryInput!]!) { remember(memories: $inputs) { id } }", { inputs });
  }
  await server.caughtUp();
  if (embedder) await embedded();
}

/** Waits until the scheduler has stopped making requests to the embedder. */
async function embedded() {
  const requests = async () =>
    (await server.query('{ eventGroups(filter: { type: ["EmbeddingBilled"] }, by: []) { count } }'))[0].count;
  for (let before = -1, now = 0; now !== before; [before, now] = [now, await requests()]) await sleep(5000);
}

async function ask(subject, questions) {
  const [shares, times] = [[], []];
  for (const { query, evidence } of questions) {
    let found = [];
    const input = { agent: "bench", subject, query, limit: 10 };
    times.push(
      await timed(async () => {
        found = await server.query(
          "query ($input: RecallInput!) { recall(input: $input) { memory { text metadata } } }",
          { input },
        );
      }),
    );
    shares.push(
      evidence.filter((id) => found.some(({ memory }) => memory.metadata.id === id)).length / evidence.length,
    );
  }
  return { shares, times };
}

const summary = ({ shares, times }) => ({
  "recall@10": rounded((100 * shares.reduce((sum, share) => sum + share, 0)) / shares.length),
  medianMs: rounded(percentile(times, 0.5)),
  p95Ms: rounded(percentile(times, 0.95)),
});

/** The conversations, among made-up ones: each made-up turn joins halves of two real turns, so words keep their frequencies. */
function haystack(size) {
  const real = locomo.flatMap((set) =>
    set.memories.map((memory) => ({ ...memory, id: `${set.id} ${memory.id}`, thread: `${set.id} ${memory.thread}` })),
  );
  const random = randomFrom(1);
  const draw = () => real[Math.floor(random() * real.length)];
  const filler = Array.from({ length: Math.max(0, size - real.length) }, (_, n) => {
    const [head, tail] = [draw().text.split(" "), draw().text.split(" ")];
    const text = [...head.slice(0, Math.ceil(head.length / 2)), ...tail.slice(Math.ceil(tail.length / 2))].join(" ");
    const occurredAt = new Date(Date.UTC(2022, 0) + (n / size) * 730 * 86_400_000).toISOString();
    return { id: "", text, speaker: draw().speaker, thread: `filler ${Math.floor(n / 25)}`, occurredAt };
  });
  return [...filler, ...real];
}

try {
  const rows = {};
  for (const [name, sets] of Object.entries({ LoCoMo: locomo, CMRC: cmrc })) {
    const answers = [];
    for (const { id, memories, questions } of sets)
      answers.push(await remember(id, memories).then(() => ask(id, questions)));
    rows[name] = summary({
      shares: answers.flatMap(({ shares }) => shares),
      times: answers.flatMap(({ times }) => times),
    });
  }
  const questions = locomo.flatMap((set) =>
    set.questions.map(({ query, evidence }) => ({ query, evidence: evidence.map((id) => `${set.id} ${id}`) })),
  );
  for (const size of options.sizes.split(",").filter(Boolean).map(Number)) {
    const memories = haystack(size);
    const writeMs = await timed(() => remember(`size ${size}`, memories));
    rows[`${memories.length} in one scope`] = {
      ...summary(await ask(`size ${size}`, questions)),
      writesPerSecond: Math.round((1000 * memories.length) / writeMs),
    };
  }
  console.table(rows);
} finally {
  await server.stop();
}
