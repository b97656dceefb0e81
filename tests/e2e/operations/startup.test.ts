import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { perdureExits, serve, writeConfig } from "../../support/process.ts";
import { freePort } from "../../support/proxy.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { serveShop, shopFolder } from "../../support/shop.ts";

async function failureOf(args, cwd, env = {}) {
  const { code, stderr } = await perdureExits(["serve", ...args], { cwd, env });
  expect(code).toBe(1);
  expect(stderr).not.toMatch(/^\s+at /m);
  return stderr;
}

test("a missing or bad config is named, with the nearest valid name", async () => {
  expect(await failureOf([], scratchFolder())).toContain("There is no perdure.config");
  const folder = writeConfig(scratchFolder(), "export default { agnets: {} };", "ts");
  expect(await failureOf([], folder)).toContain('unknown key "agnets". Did you mean "agents"?');
});

test("an unreachable database is named, and its password is not", async () => {
  const port = await freePort();
  const stderr = await failureOf([], shopFolder(), { DATABASE_URL: `postgres://me:hunter2@127.0.0.1:${port}/db` });
  expect(stderr).toMatch(`Cannot use Postgres at 127.0.0.1:${port}/db: connect ECONNREFUSED`);
  expect(stderr).not.toContain("hunter2");
});

test("a pool size that is no whole number is refused", async () => {
  const stderr = await failureOf([], shopFolder(), { DATABASE_POOL_SIZE: "ten" });
  expect(stderr).toContain('DATABASE_POOL_SIZE must be a whole number of at least 2, but it is "ten".');
});

test("two servers can start together on an empty database; a taken port is named", async () => {
  const folder = shopFolder();
  const stores = await scratchStores();
  const [first, second] = await Promise.all([serveShop(folder, stores), serveShop(folder, stores)]);
  const { port } = new URL(first.api.url);
  expect(await failureOf(["--port", port], folder, stores)).toContain(`Port ${port} on 127.0.0.1 is already in use`);
  await second.api.until(await first.api.start(), "COMPLETED");
});

test("--watch takes a changed config and a file that it imports, and keeps the last good one", async () => {
  const folder = scratchFolder();
  const config = `import { defineConfig } from "perdure";
    import { reply } from "./reply.ts";
    export default defineConfig({
      models: { default: { complete: async () => ({ choices: [{ message: { content: reply } }] }) } },
      agents: { agent: { instructions: "Reply." } },
      auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
    });`;
  const setReply = (reply) => writeFileSync(join(folder, "reply.ts"), `export const reply: string = "${reply}";`);
  setReply("old");
  const server = await serve(writeConfig(folder, config, "ts"), await scratchStores(), ["--watch"]);
  const reply = async (agent) => (await server.api.until(await server.api.start({ agent }), "COMPLETED")).reply;
  expect(await reply("agent")).toBe("old");

  setReply("new");
  await server.printed(/Reloaded the config/);
  expect(await reply("agent")).toBe("new");
  writeConfig(folder, "export default {", "ts");
  await server.printed(/stays in use/);
  expect(await reply("agent")).toBe("new");
  writeConfig(folder, config.replace("agent:", "renamed:"), "ts");
  await expect.poll(() => reply("renamed")).toBe("new");
});
