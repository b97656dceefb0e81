import { expect, test, vi } from "vitest";
import { verifyBundle } from "../../../src/domain/audit/bundle.ts";
import { Database } from "../../../src/infra/stores/postgres/database.ts";
import { configWith, launch } from "../../support/app.ts";
import { exported, rawDumpOf, sealLog } from "../../support/audit.ts";
import { command } from "../../support/command.ts";
import { guardedMcp, setCredential } from "../../support/credentials.ts";
import { writeConfig } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { deliver, SECRET } from "../../support/triggers.ts";
import { startFlow, withWorkflow } from "../../support/workflows.ts";

const model = scripted(asks(["add_follow_up", { text: "Ask again.", due: "2 days" }], "refund"), "Done.");
const RUNNING = {
  model,
  tools: { refund: { approval: true, run: () => "Refunded." } },
  agent: { tools: ["refund", "add_follow_up"] },
  triggers: { ticket: { agent: "agent", goal: "Sort these.", webhook: { secret: SECRET }, batch: {} } },
};
const NEXT = `console.log("Loading.");
export default { models: { default: { script: ["Hello."] } }, agents: { other: { instructions: "Other." } } };`;

test("plan reads what every tenant has open, also past the read models, writes nothing and exits 1", async () => {
  const api = await launch(RUNNING);
  const acme = api.as("admin", { "Perdure-Tenant": "acme" });
  const id = await acme.start();
  const call = await acme.untilCall(id, "AWAITING_APPROVAL");
  await acme.untilCall(id, "SUCCEEDED");
  await deliver(api, "ticket", "first", { text: "Help." });
  await acme.query(
    'mutation { createTrigger(input: { name: "daily", agent: "agent", goal: "Look.", every: "1d" }) { name } }',
  );
  await api.query("{ tasks { totalCount } followUps { totalCount } }");
  await api.app.stop();
  const withoutProjector = await launch(RUNNING, api.stores, { roles: ["api"] });
  const unlisted = await withoutProjector.start();
  await withoutProjector.app.stop();

  const options = { cwd: writeConfig(scratchFolder(), NEXT), env: api.stores };
  const before = await rawDumpOf(api.stores);
  const { code, stdout, stderr } = await command(["plan", "--json"], options);
  expect([code, stderr, await rawDumpOf(api.stores)]).toEqual([1, "Loading.\n", before]);
  expect(JSON.parse(stdout)).toMatchObject({
    changes: expect.arrayContaining([{ part: "tool refund", change: "removed", aspects: [] }]),
    stuckTasks: 2,
    tasks: [
      { id, tenant: "acme", impacts: [{ cause: "missing" }, { call: { id: call.id, awaitsApproval: true } }] },
      { id: unlisted, tenant: null, status: "QUEUED" },
    ],
    runs: [
      { of: "trigger", name: "daily", tenant: "acme", reason: expect.stringContaining("lacks its agent") },
      { of: "trigger", name: "ticket", reason: expect.stringContaining("1 waiting run dropped") },
      { of: "follow-ups", name: "agent", tenant: "acme", reason: expect.stringContaining("1 open follow-up") },
    ],
  });
  const text = (await command(["plan"], options)).stdout;
  expect(text).toContain(`${call.id}  agent, tenant acme  WAITING  awaits approval`);
  expect(text).toContain("Of 2 open tasks, 2 would be stuck and 0 would go on differently.\n1 pending approval would");

  const url = api.stores.DATABASE_URL;
  const reader = await Database.connect(url, { isReadOnly: true });
  await expect(reader.query("delete from perdure_ops.deployed").finally(() => reader.close())).rejects.toThrow(
    "read-only",
  );
  await sql(url, "delete from perdure_ops.migrations where number = (select max(number) from perdure_ops.migrations)");
  expect(await command(["plan"], options)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("an earlier release"),
  });
  expect((await command(["plan"], { cwd: options.cwd })).stderr).toContain("There is no embedded database");
});

test("upgrade lets the queue offer a task that was held up, whose bundle then holds both versions", async () => {
  const api = await launch(RUNNING);
  const id = await api.start({ conversation: true });
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  const versionOf = async () => (await api.fields(id, "agentVersion")).agentVersion;
  const first = await versionOf();
  await api.until(id, "APPROVAL");
  await api.reload({ model });
  await api.deny(call.id);
  expect((await api.task(id)).error).toContain("needs tool refund");
  await api.app.stop();

  const front = await launch({ model }, api.stores, { roles: ["api"] });
  const upgraded = await command(["upgrade", id, "--url", front.url, "--token", "operator"]);
  const next = await launch({ model }, api.stores);
  await next.until(id, "INPUT");
  const [{ agentVersion: second }] = (await next.query("{ tasks { nodes { agentVersion } } }")).tasks.nodes;
  expect(upgraded).toMatchObject({ code: 0, stdout: `${id}: QUEUED, on version ${second}\n` });

  await sealLog(next);
  const { signingKeys } = await next.query("{ signingKeys { id publicKey } }");
  const lines = (await exported(next, { what: "bundle", task: id })).text.trim().split("\n");
  expect(await verifyBundle(lines, signingKeys)).toMatchObject({ task: id, withheld: 0 });
  for (const version of [first, second]) {
    const without = lines.toSpliced(
      lines.findIndex((line) => line.includes(`agent-${version}`)),
      2,
    );
    await expect(verifyBundle(without, signingKeys)).rejects.toThrow(`lacks perdure.agent-${version}`);
  }
});

test("a workflow's bundle holds the version that it took from a deploy", async () => {
  const run = (flow) => flow.signal("go");
  const api = await launch(withWorkflow(run));
  const id = await startFlow(api);
  await api.until(id, "SIGNAL");
  await api.reload(withWorkflow(run, { workflow: { budget: { steps: 7 } } }));
  await api.signal(id, "go");
  await api.until(id, "COMPLETED");
  const versions = new Set((await api.events(id)).flatMap(({ data }) => data.agentVersion ?? []));
  await sealLog(api);
  const { text } = await exported(api, { what: "bundle", task: id });
  expect([...versions].map((version) => text.includes(`perdure.agent-${version}`))).toEqual([true, true]);
});

test("a call that is open across an upgrade stays with the version that asked for it, also after a rebuild", async () => {
  const api = await launch(RUNNING);
  const id = await api.start();
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  const { agentVersion } = await api.fields(id, "agentVersion");
  await api.reload({ ...RUNNING, agent: { ...RUNNING.agent, instructions: "Be brief." } });
  await api.upgrade(id);
  await api.approve(call.id);
  await api.until(id, "COMPLETED");
  await api.query("mutation { rebuild { events } }");
  const { toolCalls } = await api.query(`{ toolCalls(filter: { agentVersion: "${agentVersion}" }) { totalCount } }`);
  expect(toolCalls.totalCount).toBe(2);
});

test("plan uses no credential for an MCP server that needs one, and finds one that is removed", async () => {
  const accountOf = vi.fn((token) => (token === "the-token" ? "ana" : undefined));
  const { url } = await guardedMcp({ accountOf });
  const parts = {
    model: { script: ["Hello."] },
    mcpServers: { crm: { url, headers: { Authorization: { credential: "crm", scheme: "Bearer" } } } },
    agent: { tools: ["crm.*"] },
  };
  const api = await launch(parts);
  await setCredential(api, "crm", "the-token");
  await api.until(await api.start({ conversation: true }), "INPUT");
  await api.app.stop();
  accountOf.mockClear();
  const planOf = async (next) => {
    const cwd = writeConfig(scratchFolder(), JSON.stringify(configWith(next)), "json");
    return JSON.parse((await command(["plan", "--json"], { cwd, env: api.stores })).stdout);
  };
  const unchanged = { changes: [], openTasks: 1, outdatedTasks: 0, tasks: [] };
  expect(await planOf(parts)).toMatchObject(unchanged);
  expect(accountOf).not.toHaveBeenCalledWith("the-token");
  expect(await planOf({ model: parts.model })).toMatchObject({ stuckTasks: 1 });
});

test("plan names the tasks that lack a credential which their model would need", async () => {
  const api = await launch({ model: scripted("Hello.") });
  await setCredential(api, "key", "the key of acme", { tenant: "acme" });
  const ids = await Promise.all(["acme", "globex"].map((tenant) => api.start({ tenant, conversation: true })));
  for (const id of ids) await api.until(id, "INPUT");
  const next = configWith({
    model: { model: "default", baseUrl: "http://127.0.0.1:9", apiKey: { credential: "key" } },
  });
  const cwd = writeConfig(scratchFolder(), JSON.stringify(next), "json");
  const { code, stdout } = await command(["plan", "--json"], { cwd, env: api.stores });
  expect([code, JSON.parse(stdout).tasks]).toMatchObject([1, [{ id: ids[1], impacts: [{ cause: "credential" }] }]]);
});
