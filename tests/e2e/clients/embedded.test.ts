import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import express from "express";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../../../src/client.ts";
import { createPerdure } from "../../../src/index.ts";
import { apiClient } from "../../support/api-client.ts";
import { gate } from "../../support/async.ts";
import { configWith } from "../../support/config.ts";
import { gather } from "../../support/directed-model.ts";
import { ROOT, spawnProgram } from "../../support/process.ts";
import { shopTools } from "../../support/protocols.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

async function embed(parts, options = {}) {
  const perdure = await createPerdure(configWith(parts), {
    data: scratchFolder(),
    env: await scratchStores(),
    ...options,
  });
  onTestFinished(() => perdure.close());
  return perdure;
}

async function listening(app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

test("the methods act as the app, or with a token's rights", async () => {
  const perdure = await embed({ model: scripted(asks("refund"), "Done."), tools: shopTools().tools });
  const file = await perdure.upload("The total is 40.", { name: "bill.txt" });
  const task = await perdure.start({ agent: "agent", goal: "Refund.", attachments: [file] });
  await expect.poll(async () => (await perdure.task(task)).pendingApprovals).toHaveLength(1);
  const [call] = (await perdure.task(task)).pendingApprovals;
  await expect(perdure.as({ token: "viewer" }).approve(call)).rejects.toMatchObject({ code: "FORBIDDEN" });
  await expect(perdure.as({ token: undefined }).approve(call)).rejects.toMatchObject({ code: "UNAUTHENTICATED" });
  await expect(perdure.as({ tenant: undefined }).task(task)).rejects.toThrow("The tenant is not valid");
  expect(() => perdure.as({ subject: "ana" })).toThrow("and not subject");
  expect(await perdure.as({ tenant: "acme" }).task(task)).toBeNull();
  expect(await perdure.as({ token: "user" }).task(task)).toBeNull();
  await perdure.as({ onBehalfOf: "ana" }).approve(call);
  expect(await perdure.result(task)).toMatchObject({ status: "COMPLETED", reply: "Done." });
  const { toolCall } = await perdure.request(`{ toolCall(id: "${call.id}") { approvals { actor onBehalfOf } } }`);
  expect(toolCall.approvals).toEqual([{ actor: "app", onBehalfOf: "ana" }]);
  await expect(perdure.start({ agent: "agent", goal: "Hi.", subject: "s".repeat(2000) })).rejects.toMatchObject({
    limit: "nameBytes",
  });
});

test("the handler serves under a prefix or at the root, behind a body parser, and leaves the host's routes alone", async () => {
  const perdure = await embed({ model: scripted("Hello.") });
  const host = express().set("json spaces", 1).use(express.json()).use("/agents", perdure.handler).use(perdure.handler);
  for (const path of ["/", "/tasks", "/metrics"]) host.get(path, (_request, response) => response.json({ own: path }));
  const { url, server } = await listening(host);
  const own = async (path) => (await fetch(url + path, { headers: { Accept: "text/html" } })).text();
  for (const path of ["/", "/tasks", "/metrics"]) expect(await own(path)).toBe(`{\n "own": "${path}"\n}`);

  const client = createClient({ url: `${url}/agents`, token: "user" });
  const task = await client.start({
    agent: "agent",
    goal: "Hi.",
    attachments: [await client.upload("Text.", { name: "a.txt" })],
  });
  expect((await client.result(task)).reply).toBe("Hello.");
  await expect(client.upload("{}", { name: "a.json", type: "application/json" })).rejects.toThrow("before that parser");
  server.on("upgrade", perdure.upgrade);
  const { seen } = apiClient(`${url}/agents`, "user").subscribe(
    `subscription { taskUpdated(taskId: "${task.id}") { reply } }`,
  );
  await expect.poll(() => seen).toEqual([{ reply: "Hello." }]);

  const chat = await perdure.start({ agent: "agent", goal: "Hi.", conversation: true });
  const waiting = expect(perdure.result(chat)).rejects.toMatchObject({ code: "CLOSED" });
  const remote = gather(
    createClient({ url, token: "admin" }).subscribe(`subscription { taskUpdated(taskId: "${chat.id}") { id } }`),
  );
  await expect.poll(() => remote.seen.length).toBeGreaterThan(0);
  await perdure.close();
  await waiting;
  await expect(remote.done).rejects.toMatchObject({ code: "UNAVAILABLE" });
  await expect(perdure.task(chat)).rejects.toMatchObject({ code: "CLOSED" });
  expect((await fetch(`${url}/agents/graphql`, { method: "POST" })).status).toBe(503);
  expect(await own("/tasks")).toContain("own");
});

test("the console and the metrics are served if they are asked for, and a bad config is refused", async () => {
  const perdure = await embed({ model: scripted("Hello.") }, { console: true });
  const { url } = await listening(express().use(perdure.handler));
  expect(await (await fetch(`${url}/tasks`)).text()).toContain("<title>");
  expect(await (await fetch(`${url}/metrics`)).text()).toContain("perdure_");
  await expect(createPerdure({ agents: { a: {} } })).rejects.toThrow("agents.a.instructions: this is required");
});

test("a program that embeds it keeps its signals, ends by itself after close, and finds its task again", async () => {
  const cwd = scratchFolder();
  writeFileSync(
    join(cwd, "main.mjs"),
    `import { createPerdure } from "${pathToFileURL(join(ROOT, "dist/index.js"))}";
    const config = { models: { default: { script: ["Hello."] } }, agents: { a: { instructions: "Greet." } } };
    const handlers = () => ["SIGINT", "SIGTERM", "SIGHUP", "uncaughtException", "unhandledRejection"].map((name) => process.listenerCount(name));
    const first = await createPerdure(config, { data: "data", roles: [] });
    const task = await first.start({ agent: "a", goal: "Hi." });
    await first.close();
    const second = await createPerdure(config, { data: "data" });
    console.log(task.status, (await second.result(task)).reply, handlers().join());
    await second.close();
    process.exitCode = 7;`,
  );
  const run = spawnProgram(process.execPath, ["main.mjs"], { cwd });
  expect([await run.exited, run.stdout, run.stderr]).toEqual([7, "QUEUED Hello. 0,0,0,0,0\n", ""]);
});

test("a tool that is in flight at close can still use the methods", async () => {
  const [running, closing] = [gate(), gate()];
  let seen = "";
  async function run(_input, { taskId }) {
    running.open();
    await closing.opened;
    seen = (await perdure.task(taskId)).status;
  }
  const perdure = await embed({
    model: scripted(asks("look"), "Done."),
    tools: { look: { run } },
    worker: { drainTimeout: "30s" },
  });
  await perdure.start({ agent: "agent", goal: "Look." });
  await running.opened;
  const closed = perdure.close();
  closing.open();
  await closed;
  expect(seen).toBe("RUNNING");
});
