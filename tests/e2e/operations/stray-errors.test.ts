import { expect, test } from "vitest";
import { command } from "../../support/command.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";

// A task's goal names the tool that its scripted model calls. `pay` ends when the test sends SIGUSR2.
const CONFIG = `
import { createReadStream } from "node:fs";
import { once } from "node:events";

const never = new Promise(() => {});
const ended = once(process, "SIGWINCH");
process.on("SIGHUP", () => { throw new Error("Nobody's error."); });
process.on("SIGALRM", () => { Promise.reject(new Error("The key is " + process.env.PERDURE_MASTER_KEY)); });
const tools = {
  pay: { run: () => { console.log("paying"); return once(process, "SIGUSR2").then(() => "paid"); } },
  read: { effect: "read", retries: 0, run: () => { createReadStream("missing.txt"); return never; } },
  unawaited: { run: () => { Promise.reject(new Error("No record of Ana.")); return "done"; } },
  leave: { run: () => { void ended.then(() => { createReadStream("Ana.txt"); throw new TypeError("Ana left."); }); return "done"; } },
  listen: {
    effect: "read", retries: 0, timeout: "1ms",
    run: (_input, { signal }) => { signal.onabort = () => { throw new Error("In a listener."); }; return never; },
  },
};
const complete = async ({ messages }) => {
  const call = { id: "", function: { name: messages[1].content.split("\\n")[0], arguments: "{}" } };
  return { choices: [{ message: messages.length > 2 ? { content: "Done." } : { tool_calls: [call] } }] };
};
export default {
  models: { default: { complete } },
  tools: Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, { description: name, ...tool }])),
  agents: { agent: { instructions: "Call the tool.", tools: Object.keys(tools) } },
  auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
  worker: { drainTimeout: "5m" },
};`;

test("an error that a tool leaves uncaught fails only its call, and one that is nobody's drains the server first", async () => {
  const cwd = writeConfig(scratchFolder(), CONFIG);
  const stores = await scratchStores();
  const server = await serve(cwd, stores);
  const paying = await server.api.start({ goal: "pay" });
  await server.printed(/paying/);
  const run = async (goal) => {
    const id = await server.api.start({ goal });
    await server.api.until(id, "COMPLETED");
    return (await server.api.calls(id))[0];
  };

  const read = await run("read");
  expect(read).toMatchObject({ status: "FAILED", attempts: 1, error: expect.stringContaining("ENOENT") });
  expect(await run("listen")).toMatchObject({ status: "FAILED" });
  const left = await run("leave");
  expect(left).toMatchObject({ status: "SUCCEEDED" });
  server.child.kill("SIGWINCH");
  await server.printed(new RegExp(`${left.id}.*TypeError.*perdure\\.config`));
  await server.printed(new RegExp(`${left.id}.*ENOENT`));
  const unawaited = await server.api.start({ goal: "unawaited" });
  const doubted = await server.api.untilCall(unawaited, "IN_DOUBT");
  await server.printed(new RegExp(`${doubted.id}.*A promise was rejected`));
  expect(JSON.stringify(await server.api.events(unawaited))).toContain("No record of Ana.");
  server.child.kill("SIGALRM");
  await server.printed(/The key is \[secret\]/);
  expect(server.stderr).not.toContain("Ana");
  const listed = await command(["tasks", "--json", "--failed-calls", "--failed-tool", "read"], {
    cwd,
    env: { PERDURE_URL: server.api.url, PERDURE_TOKEN: "admin" },
  });
  expect(JSON.parse(listed.stdout)).toMatchObject([{ goal: "read" }]);

  server.child.kill("SIGHUP");
  await server.printed(/Nobody's error/);
  server.child.kill("SIGUSR2");
  expect(await server.exited).toBe(1);
  expect(server.stderr).toContain("The server stopped after an error that nobody caught: Nobody's error.");
  const { api } = await serve(cwd, stores);
  expect(await api.calls(unawaited)).toMatchObject([{ status: "IN_DOUBT", attempts: 1 }]);
  expect(await api.calls(paying)).toMatchObject([{ status: "SUCCEEDED", attempts: 1, result: "paid" }]);
});
