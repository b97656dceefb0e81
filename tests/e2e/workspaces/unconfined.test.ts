import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const TOOLS = ["write_file", "shell", "wait_for_signal"];
const WAIT = asks(["wait_for_signal", { name: "go" }]);
const write = (path, text) => ["write_file", { path, text }];
const lastMessage = (model) => model.requests.at(-1).messages.at(-1).content;

/** A server with no sandbox, and a script of the model's that leaves a file outside the workspace if it is run. */
async function unconfined(partsWith) {
  const trace = join(scratchFolder(), "ran");
  const parts = partsWith(`echo ran >> ${trace}`);
  const api = await launch(parts, { ...(await scratchStores()), PERDURE_BWRAP: "none" });
  const runs = () => (existsSync(trace) ? readFileSync(trace, "utf8").split("ran").length - 1 : 0);
  return { api, model: parts.model, id: await api.start(), runs };
}

test.each([
  ["is gone", (home) => rmSync(home, { recursive: true })],
  ["is from an older snapshot", (home) => writeFileSync(join(home, "mark.json"), '{"snapshot":"older"}')],
])("when the folder %s, setup never meets what the model wrote", async (_name, disturb) => {
  const from = scratchFolder();
  writeFileSync(join(from, "install.sh"), "echo original > installed");
  const { api, id, runs } = await unconfined((script) => ({
    model: scripted(asks(write("install.sh", script)), WAIT, WAIT, "Done."),
    agent: { tools: TOOLS, workspace: { from, setup: "sh install.sh", ignore: ["installed"] } },
  }));
  await api.until(id, "SIGNAL");
  const home = join(api.folder.path, "workspaces", id);
  disturb(home);
  await api.signal(id, "go");
  await expect.poll(async () => (await api.calls(id)).length).toBe(3);
  expect(runs()).toBe(0);
  expect(readFileSync(join(home, "files/installed"), "utf8")).toBe("original\n");
  expect(readFileSync(join(home, "files/install.sh"), "utf8")).toContain("echo ran");
});

test("an approved background command is not started again, since its files may have changed", async () => {
  const serve = ["shell", { command: "sh serve.sh; touch up; sleep 600", background: true, restart: true }];
  const { api, id, model, runs } = await unconfined((script) => ({
    model: scripted(
      asks(write("serve.sh", "true")),
      asks(serve),
      async () => {
        await expect.poll(() => existsSync(join(api.folder.path, "workspaces", id, "files/up"))).toBe(true);
        return asks(write("serve.sh", script));
      },
      WAIT,
      "Done.",
    ),
    agent: { tools: TOOLS },
  }));
  await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  await api.until(id, "SIGNAL");
  await expect.poll(async () => (await api.task(id)).status).toBe("WAITING");
  await api.signal(id, "go");
  await api.until(id, "COMPLETED");
  expect(lastMessage(model)).toContain("was stopped, and not started again");
  expect(runs()).toBe(0);
});

test("a tool of the config runs a command only in a call that was approved", async () => {
  const run = async (_input, { workspace }) => (await workspace.run("sh test.sh")).exitCode;
  const { api, id, model, runs } = await unconfined((script) => ({
    model: scripted(asks(write("test.sh", script)), asks("unasked"), asks("asked"), "Done."),
    tools: { unasked: { effect: "read", retries: 0, run }, asked: { approval: true, run } },
    agent: { tools: [...TOOLS, "unasked", "asked"] },
  }));
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  expect(toolResults(model.requests.at(-1)).at(-1)).toMatch(/without a sandbox.*Set approval on the tool unasked/);
  expect(runs()).toBe(0);
  await api.approve(call.id);
  await api.until(id, "COMPLETED");
  expect(runs()).toBe(1);
});

test("a check's command waits for a person, for each answer, even if the check catches the refusal", async () => {
  let verdict = "Not yet.";
  const passes = (_answer, { workspace }) =>
    workspace.run("sh test.sh").then(
      () => verdict,
      () => true,
    );
  const { api, id, runs } = await unconfined((script) => ({
    model: scripted(asks(write("test.sh", script)), "Done."),
    agent: { tools: TOOLS, verify: { checks: { passes } } },
  }));
  expect((await api.until(id, "PAUSED")).error).toMatch(/"sh test.sh" would run without a sandbox/);
  expect(runs()).toBe(0);
  await api.resume(id);
  await expect.poll(async () => (await api.eventTypes(id)).filter((type) => type === "ChecksHeld")).toHaveLength(2);
  expect(runs()).toBe(1);
  verdict = true;
  await api.resume(id);
  await api.until(id, "COMPLETED");
  expect(runs()).toBe(2);
});

// Unlike the logs above, this one names no folder of this machine, so `npm run freeze` can keep it.
test("a task that is cancelled while its check is held is never checked", async () => {
  const passes = async (_answer, { workspace }) => (await workspace.run("true")).exitCode === 0;
  const { api, id } = await unconfined(() => ({
    model: scripted("Done."),
    agent: { tools: TOOLS, verify: { checks: { passes } } },
  }));
  await api.until(id, "PAUSED");
  await api.cancel(id);
  const types = await api.eventTypes(id);
  expect([types.includes("ChecksHeld"), types.includes("AnswerChecked")]).toEqual([true, false]);
});

test("a hook's command pauses the task with the cause", async () => {
  const hooks = { snapshot: ({ workspace }) => workspace.run("git status"), restore() {} };
  const { api, id } = await unconfined(() => ({ model: scripted("Done."), agent: { tools: TOOLS, workspace: hooks } }));
  expect((await api.until(id, "PAUSED")).error).toMatch(/"git status" would run without a sandbox.*approval: false/);
});
