import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { command, serveHere } from "../../support/command.ts";
import { BIN, perdure, perdureExits, spawnProgram } from "../../support/process.ts";
import { freePort } from "../../support/proxy.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { serveShop, shopFolder } from "../../support/shop.ts";

async function shop(start = serveHere) {
  const cwd = shopFolder();
  const stores = await scratchStores();
  const server = await start(cwd, stores);
  const options = { cwd, env: { PERDURE_TOKEN: "admin" } };
  const cli = (...args) => command(args, options);
  const json = async (...args) => JSON.parse((await cli(...args, "--json")).stdout);
  return { server, api: server.api, stores, options, cli, json };
}

test("run follows a task to its end, and tasks, show, tail, calls and rebuild report on it", async () => {
  const { api, cli, json } = await shop();
  const run = await cli("run", "agent", "Pay", "\u001b[2Jnow.");
  expect(run).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /> pay \{"order":"1182"\}\n {2}pay: pay done\nDone: Pay \\u001b\[2Jnow\.\n\nCOMPLETED: 4 steps/,
    ),
  });
  const [{ id }] = await json("tasks", "--status", "completed,failed");
  expect((await cli("show", id)).stdout).toMatch(/Status: Completed[\s\S]*pay +SUCCEEDED[\s\S]*Before pay/);
  expect(await json("show", id, "--at", "3")).toMatchObject({ status: "RUNNING", toolCalls: [{ status: "PENDING" }] });
  expect((await json("show", id, "--request", "2")).messages).toHaveLength(2);
  expect((await cli("tail", id, "--after", "17")).stdout).toMatch(/^ +18 .* ModelReplied .*\n +19 .* TaskCompleted\n$/);
  expect(await json("calls", "--tool", "pay")).toMatchObject([{ result: "pay done" }]);
  // Seals are events too, numbered from 0, and none follows one that covers the whole log.
  const seals = (await api.query("mutation { sealLog { number } }")).sealLog.number + 1;
  expect(await json("rebuild")).toMatchObject({ events: 21 + seals });
  expect((await cli("agents")).stdout).toContain("lookup, reserve, pay");
});

test("without a terminal, run says how to approve, and waits through a restart of the server", async () => {
  const { server, stores, options, cli } = await shop(serveShop);
  const run = perdure(["run", "refunds", "Refund it."], options);
  const [, call] = await run.printed(/perdure approve ([\w.-]+),/);
  server.child.kill("SIGKILL");
  await run.printed(/The server is unavailable/);
  await serveHere(options.cwd, stores, { port: Number(new URL(server.api.url).port) });
  expect(await cli("approve", call, "--arguments", '{"order": "9"}', "--comment", "Fine.")).toMatchObject({ code: 0 });
  expect(await run.exited).toBe(0);
  expect(run.stdout.match(/^> refund/gm)).toHaveLength(1);
  expect(await cli("deny", call)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is SUCCEEDED, not awaiting approval"),
  });
});

const hasScript = process.platform === "linux" && spawnSync("script", ["--version"]).status === 0;

test.runIf(hasScript)("on a terminal, run asks for the approval", async () => {
  const { api, options } = await shop();
  const env = { ...options.env, NODE: process.execPath, BIN };
  const run = spawnProgram("script", ["-qec", '"$NODE" "$BIN" run refunds Refund', "/dev/null"], { ...options, env });
  await run.printed(/Approve\?/);
  run.child.stdin.write("n\n");
  await run.printed(/Why\?/);
  run.child.stdin.write("Not ours.\n");
  expect(await run.exited).toBe(0);
  const [, id] = await run.printed(/Task ([\w-]+)/);
  expect(await api.calls(id)).toMatchObject([{ status: "DENIED", approvals: [{ comment: "Not ours." }] }]);
});

test("tasks are steered from the command line", async () => {
  const { api, cli, json } = await shop();
  const spent = await cli("run", "frugal", "Pay.");
  const [, frugal] = /perdure budget ([\w-]+)/.exec(spent.stderr);
  expect([spent.code, (await cli("budget", frugal, "--steps", "9")).code]).toEqual([1, 0]);
  await api.until(frugal, "COMPLETED");

  const { id } = await json("run", "chat", "Hello.", "--conversation");
  expect([(await json("pause", id)).status, (await json("send", id, "More.")).status]).toEqual(["PAUSED", "PAUSED"]);
  await cli("resume", id);
  await api.until(id, "INPUT");
  expect((await json("close", id)).status).toBe("COMPLETED");

  const paying = (await cli("run", "agent", "Pay.", "--detach", "--context", '{"slow": {"pay": 60000}}')).stdout.trim();
  await expect.poll(async () => (await api.calls(paying))[2]?.status).toBe("RUNNING");
  expect(await json("cancel", paying, "--reason", "Stop.")).toMatchObject({ status: "CANCELLED", error: "Stop." });
  const [doubted] = await json("calls", "--status", "in-doubt");
  expect(await json("resolve", doubted.id, "succeeded", "--result", '"seen"')).toMatchObject({
    status: "SUCCEEDED",
    result: "seen",
  });
});

test("a failure exits 1 with its cause and remedy; wrong usage exits 2", async () => {
  const { cli } = await shop();
  const failure = (code, text) => ({ code, stdout: "", stderr: expect.stringMatching(text) });
  expect(await cli("tasks", "--token", "wrong")).toEqual(
    failure(1, /^error: The token is not one .* Check PERDURE_TOKEN.\n$/),
  );
  expect(await cli("tasks", "--url", `http://127.0.0.1:${await freePort()}`)).toEqual(
    failure(1, /Cannot reach the server.*perdure serve/),
  );
  expect(await cli("show", "nothing")).toEqual(failure(1, /There is no task "nothing"/));
  expect(await perdureExits(["tasks"], { cwd: scratchFolder() })).toEqual(failure(1, /There is no token/));
  expect(await cli("tasks", "--status", "sleeping")).toEqual(failure(2, /Give one of: queued/));
  expect(await perdureExits(["aprove"], {})).toEqual(failure(2, /Did you mean approve/));
  expect(await cli("run", "--help")).toMatchObject({ code: 0, stdout: expect.stringContaining("--conversation") });
});
