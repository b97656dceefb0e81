import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { startServer } from "../support/server.js";

const MIB = 1024 * 1024;
const CONFIG = `export default {
  models: { default: { script: [{ large: {} }, "Done."] } },
  tools: { large: { description: "A tool", effect: "read", run: (_input, { context }) => "x".repeat(context) } },
  agents: { bench: { instructions: "Go.", tools: ["large"], memory: true } },
};`;

/** Each limit at ten times its size. Each attempt gives the text of its refusal. */
function attemptsOn(server) {
  const refusalOf = (text, variables) =>
    server.query(text, variables).then(
      () => "NOT REFUSED",
      (error) => error.message,
    );
  const start = (context) => [
    'mutation ($context: JSON) { startTask(input: { agent: "bench", goal: "Go.", context: $context }) { id } }',
    { context },
  ];
  const framesOf = (queries) =>
    queries.map((query, id) => Buffer.from(JSON.stringify({ id: String(id), type: "subscribe", payload: { query } })));
  async function overSocket(frames) {
    const socket = new WebSocket(`${server.url.replace("http", "ws")}/graphql`, "graphql-transport-ws", {
      generateMask: (mask) => mask.fill(0),
    });
    await once(socket, "open");
    socket.send(JSON.stringify({ type: "connection_init", payload: { authorization: `Bearer ${server.token}` } }));
    await once(socket, "message");
    for (const frame of frames) socket.send(frame, { binary: false });
    return new Promise((resolve) => {
      socket.on("close", (_code, reason) => resolve(String(reason))).on("error", () => {});
      socket.on("message", (text) => text.includes('"error"') && resolve(JSON.parse(text).payload[0].message));
    }).finally(() => socket.terminate());
  }
  async function overHttp(body) {
    const headers = { "content-type": "application/json", authorization: `Bearer ${server.token}` };
    const [response] = await once(
      request(`${server.url}/graphql`, { method: "POST", headers })
        .on("error", () => {})
        .end(body),
      "response",
    );
    return (await json(response)).errors[0].message;
  }
  async function result(bytes, pick) {
    const { id } = await server.query(...start(bytes));
    const task = () => server.query(`{ task(id: "${id}") { status steps { nodes { request calls { error } } } } }`);
    while ((await task()).status !== "COMPLETED") await sleep(10);
    return pick((await task()).steps.nodes, id);
  }
  const [large, flood] = [framesOf(["x".repeat(80 * MIB)]), framesOf(Array(20_000).fill("{ me { actor } }"))];
  const nested = (levels) => JSON.parse(`${"[".repeat(levels)}${"]".repeat(levels)}`);
  return {
    "request body": () => overHttp(large[0]),
    "WebSocket message": () => overSocket(large),
    "query depth": () => refusalOf(`{ task(id: "x") { ${"parent { ".repeat(120)} id ${"}".repeat(120)} } }`),
    "page size": () => refusalOf("{ tasks(first: 10000) { totalCount } }"),
    "memories in one remember": () =>
      refusalOf("mutation ($memories: [MemoryInput!]!) { remember(memories: $memories) { id } }", {
        memories: Array(10_000).fill({ agent: "bench", kind: "FACT", text: "A fact." }),
      }),
    "JSON nesting": () => refusalOf(...start(nested(640))),
    "tool result stored": () => result(160 * MIB, ([step]) => step.calls[0].error ?? "NOT REFUSED"),
    "tool result shown": () =>
      result(320 * 1024, async ([, step], id) => {
        const { modelRequest } = await server.query(
          `{ task(id: "${id}") { modelRequest(revision: ${step.request}) } }`,
        );
        return `The model got ${modelRequest.messages.at(-1).content.length} characters.`;
      }),
    subscriptions: () => overSocket(framesOf(Array(1000).fill("subscription { tasksUpdated { id } }"))),
    "requests a second": () => overSocket(flood),
  };
}

export async function limits(env) {
  const server = await startServer(CONFIG, { env, node: ["--max-old-space-size=512"] });
  const rows = {};
  try {
    for (const [limit, attempt] of Object.entries(attemptsOn(server))) {
      const began = performance.now();
      const answer = await Promise.race([attempt(), sleep(30_000, "NOT REFUSED", { ref: false })]);
      rows[limit] = { ms: Math.round(performance.now() - began), answer: answer.slice(0, 100) };
      await sleep(2000);
      await server.query("{ me { actor } }");
    }
    return rows;
  } finally {
    await server.stop();
  }
}
