import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import fixTests from "../../../examples/fix-tests/demo.ts";
import { seenIn, sendTurn } from "../../../examples/script.ts";
import { gate, sleep, times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { command, serveHere } from "../../support/command.ts";
import { withCompileCache } from "../../support/data-folders.ts";
import { perdureExits, ROOT, serve, spawnProgram, writeConfig } from "../../support/process.ts";
import { freePort } from "../../support/proxy.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, repliesIn, scriptedEndpoint, toolResults } from "../../support/scripted-model.ts";

test.each([
  ["negotiate", /(call_merchant: .*){3}The limit of 3 calls.*\{"agreed":false,"bestPrice":66\}/s],
  [
    "research-team",
    /Stage plan.*Stage report.*\(reviewer\): No claim names its source.*35 days\. \(http.*Verification passed/s,
  ],
])("the example %s runs", async (name, story) => {
  const { code, stdout } = await perdureExits(["demo", name, "--port", "0", "--exit"], {
    cwd: withCompileCache(scratchFolder()),
    env: await scratchStores(),
  });
  expect([code, stdout]).toEqual([0, expect.stringMatching(story)]);
});

test("fix-tests is killed after an edit and its workspace deleted; another process rebuilds it and finishes, redoing no step", {
  timeout: 180_000,
}, async () => {
  const edited = gate();
  let holding = true;
  const endpoint = await scriptedEndpoint((request, response) => {
    if (holding && toolResults(request).includes("Edited.")) edited.open();
    else sendTurn(fixTests.script(seenIn(request)), response);
  });
  const env = { ...(await scratchStores()), OPENAI_BASE_URL: endpoint.model.baseUrl };
  const config = join(ROOT, "examples/fix-tests/perdure.config.ts");
  const start = async (serveIn) => {
    const cwd = scratchFolder();
    const server = await serveIn(cwd);
    return { cwd, server, api: server.api.as(readFileSync(join(cwd, ".perdure/admin-token"), "utf8").trim()) };
  };
  /** Where there is no sandbox, each command waits for approval. */
  const approving = (api, id, isDone) =>
    expect
      .poll(async () => {
        for (const call of await api.calls(id)) if (call.status === "AWAITING_APPROVAL") await api.approve(call.id);
        return isDone();
      })
      .toBe(true);

  const first = await start((cwd) => serve(cwd, env, ["--config", config]));
  const id = await first.api.start({ agent: "fix-tests" });
  await approving(first.api, id, () => Promise.race([edited.opened.then(() => true), sleep(50)]));
  first.server.child.kill("SIGKILL");
  await first.server.exited;
  rmSync(join(first.cwd, ".perdure/workspaces"), { recursive: true });
  holding = false;

  const { api, cwd } = await start((cwd) => serveHere(cwd, env, { config }));
  await approving(api, id, async () => (await api.task(id)).status === "COMPLETED");
  const events = await api.events(id);
  expect(events.filter(({ type }) => type === "WorkspaceOpened").map(({ data }) => data.found)).toContain("rebuilt");
  expect((await api.calls(id)).map(({ status, attempts }) => `${status} ${attempts}`)).toEqual(
    times(9, () => "SUCCEEDED 1"),
  );
  expect(await api.task(id)).toMatchObject({ usage: { steps: 6 }, result: { fixes: { length: 2 } } });

  const run = (...args) => command(args, { cwd });
  expect((await run("files", id)).stdout).toMatch(/^\d+ +stats.mjs\n\d+ +stats.test.mjs\n$/);
  expect((await run("files", id, "stats.mjs", "--at", "4")).stdout).toBe(
    readFileSync(join(ROOT, "examples/fix-tests/repo/stats.mjs"), "utf8"),
  );
  await run("files", id, "--output", "out");
  expect(await spawnProgram(process.execPath, ["--test"], { cwd: join(cwd, "out") }).exited).toBe(0);
  expect(await run("files", id, "--output", "out")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not empty"),
  });
  expect((await run("show", id)).stdout).toMatch(/fix \[done\].*Changed files:\s+stats.mjs.*Result/s);
});

const YAML = `
models:
  default: { model: scripted }
mcpServers:
  files:
    command: node
    args: ["\${MODULES}/server-filesystem/dist/index.js", docs]
  everything:
    url: \${EVERYTHING_URL}
tools:
  refund:
    description: Refund an order
    input: { type: object, properties: { order: { type: string } }, required: [order] }
    http: { url: "\${SHOP_URL}/orders/{order}/refunds" }
    compensate: { method: DELETE, url: "\${SHOP_URL}/refunds/{result.id}" }
agents:
  agent:
    instructions: Refund what the note says.
    tools: [files.*, everything.get-sum, refund, wait_for_signal]
auth:
  tokens: [{ token: admin, actor: admin, roles: [admin] }]
`;

test("the reference MCP servers and a refund endpoint work from YAML, and the CLI signals and compensates", async () => {
  const MODULES = join(ROOT, "node_modules/@modelcontextprotocol");
  const cwd = writeConfig(scratchFolder(), YAML, "yaml");
  mkdirSync(join(cwd, "docs"));
  writeFileSync(join(cwd, "docs/note"), "1182");
  const port = await freePort();
  // The server takes a port and no host, so it is told the host from outside.
  const onLoopback = `import { Server } from "node:net"; const { listen } = Server.prototype; Server.prototype.listen = function (port, ready) { return listen.call(this, port, "127.0.0.1", ready); };`;
  const args = [
    "--import",
    `data:text/javascript,${encodeURIComponent(onLoopback)}`,
    join(MODULES, "server-everything/dist/index.js"),
    "streamableHttp",
  ];
  await spawnProgram(process.execPath, args, { cwd, env: { PORT: String(port) } }).printed(/listening/);
  const shop = await backend(() => ({ id: "r1" }));
  const endpoint = await scriptedEndpoint((request) => {
    const [order, sum] = toolResults(request);
    return [
      asks(["files__read_text_file", { path: "note" }], ["everything__get-sum", { a: 2, b: 3 }]),
      asks(
        ["refund", { order }],
        ["files__write_file", { path: "done", content: sum }],
        ["wait_for_signal", { name: "settled" }],
      ),
      "Done.",
    ][repliesIn(request)];
  });
  const env = {
    MODULES,
    EVERYTHING_URL: `http://127.0.0.1:${port}/mcp`,
    SHOP_URL: shop.url,
    OPENAI_BASE_URL: endpoint.model.baseUrl,
  };
  const { api } = await serveHere(cwd, { ...(await scratchStores()), ...env });
  const run = (...words) => command(words, { cwd, env: { PERDURE_TOKEN: "admin" } });

  const id = await api.start();
  const write = await api.untilCall(id, "AWAITING_APPROVAL");
  expect(write.tool).toBe("files__write_file");
  await api.approve(write.id);
  await run("signal", id, "settled", "--payload", '{"ok": true}');
  await api.until(id, "COMPLETED");
  expect(readFileSync(join(cwd, "docs/done"), "utf8")).toContain("is 5");
  expect(await run("compensate", id)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/refund +UNDONE/),
    stderr: expect.stringContaining("1 of 2 calls were not undone"),
  });
  expect(shop.requests.map(({ method, url }) => `${method} ${url}`)).toEqual([
    "POST /orders/1182/refunds",
    "DELETE /refunds/r1?order=1182",
  ]);
});
