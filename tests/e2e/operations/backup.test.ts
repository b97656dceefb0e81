import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { launch } from "../../support/app.ts";
import { command } from "../../support/command.ts";
import { BIN, spawnProgram } from "../../support/process.ts";
import { postgresStores, scratchDatabase, scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

const parts = { model: scripted("Done.") };
const refused = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

/** A backup, in a new folder, of a server whose master key is in its data folder or in its environment. */
async function backedUp({ keyInFolder }) {
  const cwd = scratchFolder();
  const stores = await postgresStores();
  const env = keyInFolder ? { DATABASE_URL: stores.DATABASE_URL } : stores;
  const api = await launch(parts, env);
  const id = await api.start({ subject: "ana", goal: "Ana's own words." });
  await api.until(id, "COMPLETED");
  const { stdout } = await command(["backup", "all.gz", "--data", api.folder.path], { cwd, env });
  const key = keyInFolder ? await api.folder.read("master-key") : stores.PERDURE_MASTER_KEY;
  const DATABASE_URL = await scratchDatabase();
  const restore = (more = {}, ...args) =>
    command(["restore", "all.gz", "--data", "new", ...args], { cwd, env: { DATABASE_URL, ...more } });
  const goalAfterStart = async (more = {}) => {
    const later = await launch(parts, { DATABASE_URL, ...more }, { folder: new DataFolder(join(cwd, "new")) });
    return (await later.fields(id, "goal")).goal;
  };
  return { cwd, key, stdout, keyFile: api.folder.file("master-key"), DATABASE_URL, restore, goalAfterStart };
}

test("a backup lacks the master key, and a restore writes nothing until it has the right one", async () => {
  const { cwd, key, stdout, keyFile, DATABASE_URL, restore, goalAfterStart } = await backedUp({ keyInFolder: true });
  expect(stdout).toContain(`That key is in ${keyFile}.`);
  expect(stdout).toContain("apart from your backups");
  const saved = String(gunzipSync(readFileSync(join(cwd, "all.gz"))));
  for (const form of [key, Buffer.from(key, "base64").toString("hex")]) expect(saved).not.toContain(form);

  writeFileSync(join(cwd, "other"), randomBytes(32).toString("base64"));
  expect(await restore()).toMatchObject(refused("--master-key-file, or set PERDURE_MASTER_KEY"));
  expect(await restore({}, "--master-key-file", "other")).toMatchObject(refused("other is not the one"));
  expect(await restore({}, "--master-key-file", "absent")).toMatchObject(refused("Cannot read the master key"));
  expect(await restore({ PERDURE_MASTER_KEY: key.slice(0, 20) })).toMatchObject(refused("does not hold a master key"));
  expect(existsSync(join(cwd, "new"))).toBe(false);
  expect(await sql(DATABASE_URL, "select from pg_namespace where nspname like 'perdure%'")).toEqual([]);

  expect((await restore({ PERDURE_MASTER_KEY: key })).code).toBe(0);
  expect(await goalAfterStart()).toBe("Ana's own words.");
});

test("a master key that was never on the disk is not put there by a restore", async () => {
  const { cwd, key, stdout, restore, goalAfterStart } = await backedUp({ keyInFolder: false });
  expect(stdout).toContain("That key is in PERDURE_MASTER_KEY.");
  expect((await restore({ PERDURE_MASTER_KEY: key })).stdout).toContain("The master key is in PERDURE_MASTER_KEY.");
  expect(existsSync(join(cwd, "new/master-key"))).toBe(false);
  expect(await goalAfterStart({ PERDURE_MASTER_KEY: key })).toBe("Ana's own words.");
});

test("a backup into a folder that is not there names the folder", async () => {
  const { cwd, DATABASE_URL } = await backedUp({ keyInFolder: false });
  const run = await command(["backup", "absent/all.gz"], { cwd, env: { DATABASE_URL } });
  expect(run).toMatchObject(refused("There is no folder absent"));
});

const hasScript = process.platform === "linux" && spawnSync("script", ["--version"]).status === 0;

test.runIf(hasScript)("on a terminal, restore asks for the key and does not show it", async () => {
  const { cwd, key, DATABASE_URL, goalAfterStart } = await backedUp({ keyInFolder: true });
  const line = `${process.execPath} ${BIN} restore all.gz --data new`;
  const run = spawnProgram("script", ["-qec", line, "/dev/null"], { cwd, env: { DATABASE_URL } });
  await run.printed(/The master key of this backup: /);
  run.child.stdin.write(`${key}\r`);
  expect(await run.exited).toBe(0);
  expect(run.stdout).not.toContain(key);
  expect(await goalAfterStart()).toBe("Ana's own words.");
});
