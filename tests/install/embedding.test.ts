import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { ROOT, spawnProgram } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { STRICT, TYPED_APP } from "../support/typed-app.ts";

const npm = (cwd, ...args) => execFileSync("npm", args, { cwd, encoding: "utf8" }).trim();

const APP = `import express from "express";
import { createPerdure } from "perdure";
import { createClient } from "perdure/client";

const token = "a-token-for-the-test";
const perdure = await createPerdure({
  models: { default: { script: ["It has shipped."] } },
  agents: { support: { instructions: "Help." } },
  auth: { tokens: [{ token, actor: "ana", roles: ["user"], agents: ["support"] }] },
}, { data: "data" });
const server = express().use(express.json()).use("/agents", perdure.handler).listen(0, "127.0.0.1", async () => {
  const url = \`http://127.0.0.1:\${server.address().port}/agents\`;
  const client = createClient({ url, token });
  console.log((await client.result(await client.start({ agent: "support", goal: "Where is it?" }))).reply);
  const said = { id: "m", role: "user" };
  const requests = {
    "ag-ui/support": { threadId: "a", runId: "r", messages: [{ ...said, content: "Hi." }] },
    "chat/support": { id: "b", messages: [{ ...said, parts: [{ type: "text", text: "Hi." }] }] },
    mcp: { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "support", arguments: { goal: "Hi." } } },
  };
  const headers = { Authorization: "Bearer " + token, "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
  for (const [path, body] of Object.entries(requests)) {
    const text = await (await fetch(url + "/" + path, { method: "POST", headers, body: JSON.stringify(body) })).text();
    console.log(/npm install [^"]+|It has shipped./.exec(text)?.[0] ?? text);
  }
  await perdure.close();
  server.close();
});`;

test("from the tarball, an Express app embeds Perdure, its types hold, and the client is small", {
  timeout: 600_000,
}, async () => {
  const cwd = scratchFolder();
  const install = (...names) => npm(cwd, "install", "--no-audit", "--no-fund", ...names);
  writeFileSync(join(cwd, "package.json"), "{}");
  writeFileSync(join(cwd, "app.mjs"), APP);
  writeFileSync(join(cwd, "typed.mts"), TYPED_APP);
  install(join(cwd, npm(ROOT, "pack", "--silent", "--pack-destination", cwd)), "express@4");
  const node = async (...args) => {
    const run = spawnProgram(process.execPath, args, { cwd });
    expect(await run.exited, run.stdout + run.stderr).toBe(0);
    return run.stdout.trim().split("\n");
  };

  const [reply, ...commands] = await node("app.mjs");
  expect([reply, commands]).toEqual(["It has shipped.", Array(3).fill(expect.stringMatching(/^npm install /))]);
  expect(await node(join(ROOT, "node_modules/typescript/bin/tsc"), ...STRICT, "typed.mts")).toEqual([""]);
  const stdin = { contents: 'export * from "perdure/client";', resolveDir: cwd };
  const { outputFiles } = await build({ stdin, bundle: true, minify: true, format: "esm", write: false });
  const bytes = gzipSync(outputFiles[0].contents).length;
  console.log(`The client is ${bytes} bytes gzipped.`);
  expect(bytes).toBeLessThan(30_000);

  install(...commands.flatMap((command) => command.split(" ").slice(2)));
  expect(await node("app.mjs")).toEqual(Array(4).fill("It has shipped."));
});
