import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { apiClient } from "../../support/api-client.ts";
import { BIN, perdure, perdureExits, signInLink, spawnProgram, writeConfig } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";

const KEY = "sk-written-in-the-config";
const GENERATED = ["master-key", "admin-token", "postgres-password"];
const CONFIG = `
import { readFileSync } from "node:fs";
const run = () => ${JSON.stringify(GENERATED)}.map((name) => readFileSync(".perdure/" + name, "utf8").trim()).join(" ");
export default {
  models: { default: { apiKey: "${KEY}", script: [{ echo: {} }, "Done."] } },
  tools: { echo: { description: "Echo", effect: "read", run } },
  agents: { agent: { instructions: "Echo.", tools: ["echo"], workspace: { from: "files" } } },
};`;

function project() {
  const cwd = writeConfig(scratchFolder(), CONFIG);
  mkdirSync(join(cwd, "files"));
  writeFileSync(join(cwd, "files/.env"), `KEY=${KEY}\n`);
  return cwd;
}

test("a first start leaves its secrets out of its output, the log, the prompt and the files that it shows", async () => {
  const cwd = project();
  const server = perdure(["serve", "--port", "0"], { cwd, env: { PERDURE_LOG_LEVEL: "debug" } });
  const { link, token } = await signInLink(server);
  const api = apiClient(new URL(link).origin, token);
  const id = await api.start();
  await api.until(id, "COMPLETED");

  expect(await api.calls(id)).toMatchObject([{ result: "[secret] [secret] [secret]" }]);
  expect(await perdureExits(["files", id, ".env"], { cwd })).toEqual({
    code: 0,
    stdout: "KEY=[secret]\n",
    stderr: "Part of .env is redacted.\n",
  });
  const events = await api.events(id);
  const prompt = await api.request(id, events.findLast(({ type }) => type === "ModelRequested").revision);
  server.child.kill();
  await server.exited;
  const shown = JSON.stringify([server.stdout, server.stderr, events, prompt]);
  expect(server.stderr).not.toContain("fsync");
  for (const name of GENERATED) expect(shown).not.toContain(readFileSync(join(cwd, ".perdure", name), "utf8").trim());
});

test("the compiled config is cached in a form that shows no secret, and an old plain copy is removed", async () => {
  const [cwd, env] = [project(), await scratchStores()];
  const cache = join(cwd, ".perdure/cache");
  mkdirSync(cache, { recursive: true });
  writeFileSync(join(cache, "perdure.config.1a2b3c4d.mjs"), KEY);
  const start = async () => {
    const server = perdure(["serve", "--port", "0"], { cwd, env });
    const [, agents] = await server.printed(/Agents: +(\w+)\n/);
    server.child.kill("SIGKILL");
    const files = readdirSync(cache).map((name) => join(cache, name));
    expect(files.map((file) => readFileSync(file).includes(KEY))).toEqual([false]);
    return { agents, written: statSync(files[0]).mtimeMs };
  };
  const first = await start();
  expect(await start()).toEqual(first);
  writeConfig(cwd, CONFIG.replace("agent:", "renamed:"));
  expect((await start()).agents).toBe("renamed");
});

const hasScript = process.platform === "linux" && spawnSync("script", ["--version"]).status === 0;

test.runIf(hasScript)("a terminal is shown a link that signs in", async () => {
  const [cwd, env] = [project(), { ...(await scratchStores()), NODE: process.execPath, BIN }];
  const run = spawnProgram("script", ["-qec", 'exec "$NODE" "$BIN" serve --port 0', "/dev/null"], { cwd, env });
  const [, token] = await run.printed(/#token=(\S+)\s/);
  expect(token).toBe(readFileSync(join(cwd, ".perdure/admin-token"), "utf8").trim());
  run.child.stdin.write("\x03");
  expect(await run.exited).toBe(0);
});
