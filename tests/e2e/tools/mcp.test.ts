import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { launch } from "../../support/app.ts";
import { gate, sleep } from "../../support/async.ts";
import { serveMcp } from "../../support/mcp-server.mjs";
import { ROOT } from "../../support/process.ts";
import { freePort } from "../../support/proxy.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const agent = { tools: ["crm.*"] };
const overStdio = (cwd, more = {}) => ({
  crm: { command: process.execPath, args: [join(ROOT, "tests/support/mcp-server.mjs"), "stdio"], cwd, ...more },
});

test("tools come from every page, annotations give effect and approval, and the config overrides both", async () => {
  const model = scripted((request) =>
    asks(...request.tools.map((tool) => tool.function.name), ["crm__look", { fail: true }]),
  );
  const mcpServers = overStdio(scratchFolder(), {
    env: { REGION: "eu", API_TOKEN: "very-secret" },
    tools: { save: { effect: "irreversible", approval: true } },
  });
  vi.stubEnv("PERDURE_MASTER_KEY", "ours");
  onTestFinished(() => vi.unstubAllEnvs());
  const api = await launch({ model, agent, mcpServers });
  const id = await api.start();
  await api.until(id, "APPROVAL");
  const calls = await api.calls(id);
  expect(calls.map(({ tool, effect, status }) => `${tool.slice(0, 13)} ${effect} ${status}`)).toEqual([
    "crm__look READ SUCCEEDED",
    "crm__save IRREVERSIBLE AWAITING_APPROVAL",
    "crm__send IRREVERSIBLE SUCCEEDED",
    "crm__wipe IRREVERSIBLE AWAITING_APPROVAL",
    "crm__odd_name READ SUCCEEDED",
    "crm__look READ FAILED",
  ]);
  const variables = JSON.parse(calls[0].result);
  expect(variables).toMatchObject({ REGION: "eu", API_TOKEN: "[secret]" });
  expect(["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "REGION", "API_TOKEN"]).toEqual(
    expect.arrayContaining(Object.keys(variables)),
  );
});

test("a program that dies in a call is started again, and the call is in doubt, not repeated", async () => {
  const cwd = scratchFolder();
  const api = await launch({
    model: scripted(asks(["crm__send", { die: true }]), asks("crm__look"), "Done."),
    agent,
    mcpServers: overStdio(cwd),
  });
  const id = await api.start();
  await api.resolve((await api.untilCall(id, "IN_DOUBT")).id, "SUCCEEDED");
  await api.until(id, "COMPLETED");
  expect(readFileSync(join(cwd, "calls.log"), "utf8")).toBe("send\nlook\n");
});

test("an HTTP server is waited for, a stale session is made anew, and a call that a restart cut off is not replayed", async () => {
  const port = await freePort();
  const seen = [];
  let stop = () => {};
  onTestFinished(() => stop());
  const restart = async () => {
    stop();
    stop = await serveMcp(
      port,
      (name, { hang }) =>
        seen.push(name) &&
        hang &&
        sleep(100)
          .then(restart)
          .then(() => gate().opened),
    );
  };
  const model = scripted(
    asks("crm__send"),
    async () => {
      await restart();
      return asks(["crm__send", { n: 2 }]);
    },
    asks(["crm__send", { hang: true }]),
    "Done.",
  );
  const api = await launch({ model, agent, mcpServers: { crm: { url: `http://127.0.0.1:${port}/mcp` } } });
  const id = await api.start();
  await restart();
  await api.untilCall(id, "IN_DOUBT");
  expect((await api.calls(id)).map(({ status }) => status)).toEqual(["SUCCEEDED", "SUCCEEDED", "IN_DOUBT"]);
  expect(seen).toEqual(["send", "send", "send"]);
});

test("a command that does not exist, and a tool that the server lacks, stop the start with the cause", async () => {
  const [model, stores] = [scripted("Done."), await scratchStores()];
  const failing = { crm: { command: join(scratchFolder(), "missing") } };
  await expect(launch({ model, agent, mcpServers: failing }, stores)).rejects.toThrow(/mcpServers.crm: .*ENOENT/s);
  await expect(
    launch({ model, agent: { tools: ["crm.lok"] }, mcpServers: overStdio(scratchFolder()) }, stores),
  ).rejects.toThrow('no tool "lok". Did you mean "look"?');
});

test("a program that exits at the start is away: its tasks wait, say why, and run once it stays up", async () => {
  const cwd = scratchFolder();
  const { command, args } = overStdio(cwd).crm;
  const script = 'test -f ready && exec "$@"; echo "No database." >&2; exit 1';
  const api = await launch({
    model: scripted(asks("crm__look"), "Done."),
    agent,
    mcpServers: { crm: { command: "sh", args: ["-c", script, "sh", command, ...args], cwd } },
  });
  const id = await api.start();
  expect(await api.task(id)).toMatchObject({ status: "QUEUED", error: expect.stringContaining("No database.") });
  writeFileSync(join(cwd, "ready"), "");
  await api.until(id, "COMPLETED");
  expect(await api.calls(id)).toMatchObject([{ status: "SUCCEEDED" }]);
});
