import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { localFolders } from "../../../src/infra/workspaces/folder.ts";
import { sweepFolders } from "../../../src/runtime/workspaces/sweep.ts";
import { launch } from "../../support/app.ts";
import { erase } from "../../support/audit.ts";
import { command } from "../../support/command.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const WAIT = asks(["wait_for_signal", { name: "go" }]);
const save = (files) => asks(["save", { files }]);
const filesIn = (api, id) => join(api.folder.path, "workspaces", id, "files");
const cli = (api, ...args) => command([...args, "--url", api.url, "--token", "admin"]);
const LEFT_OUT = "workspace { skipped leftOut { nodes { path bytes limit keptIn missing } } }";
const leftOutOf = async (api, id) => (await api.fields(id, LEFT_OUT)).workspace.leftOut.nodes;

function saving(model, limits = {}, workspace = {}) {
  const run = ({ files }, { workspace: { path } }) => {
    for (const [name, bytes] of Object.entries(files)) writeFileSync(join(path, name), Buffer.alloc(bytes, name));
  };
  return {
    model,
    limits,
    tools: { save: { input: { type: "object" }, run } },
    agent: { tools: ["save", "wait_for_signal", "list_files"], workspace },
  };
}

/** Stops the sweep once it has been through all the folders. */
async function sweep({ app: { core } }, { path } = core.folder) {
  const folders = localFolders({ data: path, limits: core.limits });
  let rounds = 0;
  const ringing = { on: (_type, notify) => notify() };
  const taskIds = () => {
    rounds++;
    return folders.taskIds();
  };
  const stop = sweepFolders({ ...folders, taskIds }, { ...core, broadcasts: ringing });
  await expect.poll(() => rounds).toBeGreaterThan(1);
  await stop();
}

test("a file of 17 MiB is stored, and can be copied after the task has ended", async () => {
  const api = await launch(saving(scripted(save({ "report.bin": 17 * 2 ** 20 }), "Done.")));
  const id = await api.start();
  await api.until(id, "COMPLETED");
  await expect.poll(() => existsSync(filesIn(api, id))).toBe(false);
  const output = scratchFolder();
  expect((await cli(api, "files", id, "--output", output)).code).toBe(0);
  expect(readFileSync(join(output, "report.bin")).equals(Buffer.alloc(17 * 2 ** 20, "report.bin"))).toBe(true);
});

test("a file that a read-only tool saves is stored before the folder is removed", async () => {
  const parts = saving(scripted(save({ "download.bin": 5 }), "Done."));
  const api = await launch({ ...parts, tools: { save: { ...parts.tools.save, effect: "read" } } });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  expect((await api.fields(id, 'workspace { file(path: "download.bin") { text } }')).workspace.file).toEqual({
    text: "downl",
  });
});

test("what each limit keeps out of the log is named to all, and stays in its folder until an erasure", async () => {
  const model = scripted(save({ a: 60, b: 101, c: 90, d: 1, e: 1 }), "Done.");
  const api = await launch(saving(model, { workspaceFileBytes: 100, workspaceBytes: 120, workspaceFiles: 2 }));
  const id = await api.start({ subject: "customer-1" });
  await api.until(id, "COMPLETED");
  const keptIn = expect.stringContaining(filesIn(api, id));
  expect(await leftOutOf(api, id)).toEqual([
    { path: "b", bytes: 101, limit: "workspaceFileBytes", keptIn, missing: false },
    { path: "c", bytes: 90, limit: "workspaceBytes", keptIn, missing: false },
    { path: "e", bytes: 1, limit: "workspaceFiles", keptIn, missing: false },
  ]);
  expect(model.requests[1].messages.at(-1).content).toMatch(
    /Workspace: 3 files.*\n {2}b \(101 bytes, past limits.workspaceFileBytes\)/,
  );

  const output = scratchFolder();
  const [copied, one, stored] = await Promise.all([
    cli(api, "files", id, "--output", output),
    cli(api, "files", id, "b"),
    cli(api, "files", id, "d"),
  ]);
  expect([copied.code, one.code, stored.code, readdirSync(output)]).toEqual([1, 1, 0, ["a", "d"]]);
  for (const { stderr } of [copied, one]) expect(stderr).toContain(filesIn(api, id));

  await sweep(api);
  expect(statSync(join(filesIn(api, id), "b")).size).toBe(101);
  await erase(api, "customer-1");
  await expect.poll(() => existsSync(filesIn(api, id))).toBe(false);
});

test.each([
  ["a setup script that needs a fresh copy", { setup: "ls > listed", network: "setup", ignore: ["listed"] }],
  ["no setup script", {}],
])("a file that is left out outlasts a rebuild of its folder, with %s", async (_name, workspace) => {
  const model = scripted(save({ big: 101, small: 1 }), WAIT, asks("list_files"), "Done.");
  const api = await launch(saving(model, { workspaceFileBytes: 100 }, workspace));
  const id = await api.start();
  await api.until(id, "SIGNAL");
  rmSync(join(filesIn(api, id), "..", "mark.json"));
  await api.signal(id, "go");
  await api.until(id, "COMPLETED");
  expect(toolResults(model.requests.at(-1)).at(-1)).toContain("big (101 bytes)");
  expect(await leftOutOf(api, id)).toMatchObject([{ path: "big", missing: false }]);
  if (workspace.setup) expect(readFileSync(join(filesIn(api, id), "listed"), "utf8")).not.toContain("big");
});

test("a task that moves to another machine is told what stayed behind, and the first machine keeps it", async () => {
  const model = scripted(save({ big: 101 }), WAIT, save({ small: 1 }), "Done.");
  const parts = saving(model, { workspaceFileBytes: 100 });
  const first = await launch(parts);
  const id = await first.start();
  await first.until(id, "SIGNAL");
  await first.app.stop();
  const second = await launch(parts, first.stores);
  await second.signal(id, "go");
  await second.until(id, "COMPLETED");
  expect(model.requests[2].messages.at(-1).content).toMatch(/could not be restored:\s+big/);
  expect(await leftOutOf(second, id)).toMatchObject([
    { path: "big", missing: true, keptIn: expect.stringContaining(filesIn(first, id)) },
  ]);
  await expect.poll(() => existsSync(filesIn(second, id))).toBe(false);

  await sweep(second, first.folder);
  expect(existsSync(join(filesIn(first, id), "big"))).toBe(true);
});
