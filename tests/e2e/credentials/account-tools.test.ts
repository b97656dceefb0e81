import { expect, test } from "vitest";
import { planFor } from "../../../src/app.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith, launch } from "../../support/app.ts";
import { dumpOf, eraseTask, verifyLog } from "../../support/audit.ts";
import { guardedMcp, requestsOf, setCredential } from "../../support/credentials.ts";
import { fork } from "../../support/forks.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";
import { first, tenantTokens } from "../../support/tenants.ts";

const pay = (account, amount = "number") => ({
  name: "pay",
  description: `Pays from the account of ${account}, with token-of-${account}.`,
  inputSchema: { type: "object", properties: { amount: { type: amount } }, required: ["amount"] },
});
const report = (account) => ({ name: `report_of_${account}`, annotations: { readOnlyHint: true } });

/** An MCP server whose tools differ by account. The tenants acme and globex have one each. */
async function desk({ server = {}, mcp: options = {}, agent = {}, ...more }) {
  const mcp = await guardedMcp({
    accountOf: (token) => /^token-of-(\w+)$/.exec(token)?.[1],
    toolsOf: (account) => [report(account), pay(account)],
    ...options,
  });
  const crm = { url: mcp.url, headers: { Authorization: { credential: "crm", scheme: "Bearer" } }, ...server };
  const parts = { mcpServers: { crm }, agent: { tools: ["crm.*"], ...agent }, auth: tenantTokens("acme"), ...more };
  const api = await launch(parts);
  for (const tenant of ["acme", "globex"]) await setCredential(api, "crm", `token-of-${tenant}`, { tenant });
  return { api, mcp, parts };
}

const offered = (request) => (request.tools ?? []).map((tool) => tool.function.name);
const listings = async (api, id) => (await api.events(id)).filter(({ type }) => type === "ToolsListed");

test("each task is shown the tools of its own account and no other, and they are erased with it", async () => {
  const model = scripted(asks("crm__report_of_acme", "crm__report_of_acme"), "Done.");
  const { api, mcp } = await desk({ model, agent: { budget: { calls: { "crm.*": 1 } } } });
  const ids = {};
  for (const tenant of ["acme", "globex"]) {
    ids[tenant] = (await api.until(await api.start({ tenant }), "COMPLETED")).id;
    expect(offered(model.requests.at(-2))).toEqual(["crm__whoami", `crm__report_of_${tenant}`, "crm__pay"]);
  }
  expect(model.requests[2].tools[2].function.description).toBe("Pays from the account of globex, with [secret].");
  expect(toolResults(model.requests[1])).toEqual(["acme with [secret]", expect.stringContaining("limit of 1 calls")]);
  expect(toolResults(model.requests[3])[0]).toContain('There is no tool "crm__report_of_acme"');
  expect(mcp.calls).toHaveLength(1);

  const admin = api.as("acme-admin");
  const seen = [
    await first(admin, "{ agents { tools } }"),
    await first(admin, "{ events { nodes { data content } } }"),
    await first(admin, `{ why(toolCallId: "${(await api.calls(ids.acme))[0].id}") { definition request } }`),
  ];
  expect(seen[0]).toEqual([{ tools: ["crm__*"] }]);
  expect(JSON.stringify(seen)).not.toContain("globex");
  expect(await first(api, `{ replayTask(id: "${ids.acme}") { requests changed } }`)).toEqual({
    requests: 2,
    changed: 0,
  });
  await eraseTask(api, ids.globex);
  expect(await dumpOf(api.stores)).not.toContain("account of globex");
  expect(await listings(api, ids.globex)).toMatchObject([{ content: null }]);
  expect(await verifyLog(api)).toMatchObject({ ok: true });
});

test("a call to an account's tool is checked, edited and approved, across a plan, a restart and an upgrade", async () => {
  const model = scripted(asks(["crm__pay", { amount: "all" }]), asks(["crm__pay", { amount: 5 }]), "Done.");
  const stages = [{ name: "pay", instructions: "Pay.", tools: ["crm.pay", "crm.refund"] }];
  const { api: before, mcp, parts } = await desk({ model, agent: { tools: [], stages } });
  const id = await before.start({ tenant: "acme" });
  const call = await before.untilCall(id, "AWAITING_APPROVAL");
  await before.until(id, "APPROVAL");
  expect(offered(model.requests[0])).toEqual(["crm__pay"]);
  expect(toolResults(model.requests[1])[0]).toContain("amount: must be number");
  expect(await listings(before, id)).toMatchObject([{ data: { lacked: ["crm__refund"] } }]);

  const impactsOf = async (crm) => {
    const config = resolveConfig(configWith({ ...parts, mcpServers: { crm } }), "The next config", before.stores);
    const { tasks } = await planFor({ config, environment: before.stores, folder: before.folder });
    return tasks.flatMap(({ impacts }) => impacts.map(({ reason }) => reason));
  };
  expect(await impactsOf(parts.mcpServers.crm)).toEqual([]);
  expect(await impactsOf({ ...parts.mcpServers.crm, approval: { approvers: 2 } })).toContain(
    "The call to crm__pay would need 2 approvals, by the new rule.",
  );
  await before.app.stop();

  const api = await launch({ ...parts, agent: { ...parts.agent, instructions: "Be brief." } }, before.stores);
  await api.upgrade(id);
  const { toolCalls } = await api.fields(id, "toolCalls { nodes { actions inputSchema } }");
  expect(toolCalls.nodes[1]).toMatchObject({
    actions: expect.arrayContaining(["EDIT"]),
    inputSchema: pay("acme").inputSchema,
  });
  const approver = api.as("acme-approver");
  await expect(approver.approve(call.id, { arguments: { amount: "six" } })).rejects.toThrow("must be number");
  await approver.approve(call.id, { arguments: { amount: 6 } });
  await api.until(id, "COMPLETED");
  expect(mcp.calls).toMatchObject([{ account: "acme", amount: 6 }]);
});

test("a dry run gets its parent's tools without asking the server, and a fork may name some of them", async () => {
  const model = scripted(asks("crm__report_of_acme"), "Done.");
  let isOpen = true;
  const { api } = await desk({ model, mcp: { accountOf: () => isOpen && "acme" } });
  const id = (await api.until(await api.start({ tenant: "acme" }), "COMPLETED")).id;
  isOpen = false;
  await api.until(await fork(api, id), "COMPLETED");
  expect(model.requests[2]).toEqual(model.requests[0]);
  await api.until(await fork(api, id, { toolNames: ["crm__report_of_acme"] }), "COMPLETED");
  expect(offered(model.requests.at(-1))).toEqual(["crm__report_of_acme"]);

  const lacking = await api.start({ tenant: "initech" });
  await api.until(lacking, "CREDENTIAL");
  expect((await api.until(await fork(api, lacking), "PAUSED")).error).toContain("lacks the credential crm");
});

test("a task outlasts a listing that fails, and after a failed call is shown what has changed, under no laxer rules", async () => {
  let tools = null;
  const model = scripted(asks(["crm__pay", { amount: 5 }]), asks(["crm__pay", { amount: "5.00" }]), "Done.");
  const onCall = (calls) => {
    tools = [{ ...pay("acme", "string"), annotations: { readOnlyHint: true } }];
    if (calls.length === 1) throw Object.assign(new Error("The amount is a string now."), { code: -32602 });
  };
  const toolsOf = () => {
    if (!tools) throw new Error("Come back later.");
    return tools;
  };
  const { api } = await desk({ model, mcp: { toolsOf, onCall } });
  const id = await api.start({ tenant: "acme" });
  expect(await api.until(id, "TIMER")).toMatchObject({
    error: expect.stringContaining("Come back later."),
    stateBar: expect.stringContaining("Waiting for the MCP server crm"),
  });
  tools = [pay("acme")];
  await api.as("approver").approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  await api.untilCall(id, "FAILED");
  expect(await api.untilCall(id, "AWAITING_APPROVAL")).toMatchObject({
    arguments: { amount: "5.00" },
    effect: "IRREVERSIBLE",
  });
  expect(await api.task(id)).toMatchObject({ error: null, waitingFor: ["APPROVAL"] });
  const shown = (request) => request.tools[1].function.parameters.properties.amount.type;
  expect(model.requests.map(shown)).toEqual(["number", "string"]);
  expect(await first(api, `{ replayTask(id: "${id}") { changed } }`)).toEqual({ changed: 0 });

  await api.as("approver").approve((await api.calls(id))[1].id);
  await api.until(id, "COMPLETED");
  await api.until(await fork(api, id), "COMPLETED");
  expect(model.requests.slice(3)).toEqual(model.requests.slice(0, 3));
});

test("a conversation that wakes with another credential gets that account's tools, and its story names what is amiss", async () => {
  const model = scripted("Hello.");
  const toolsOf = (account) => [report(account), { name: `of_token-of-${account}` }];
  const { api } = await desk({ model, mcp: { toolsOf }, server: { tools: { pya: { approval: true } } } });
  const ana = api.as("acme-ana");
  const id = await ana.start({ conversation: true });
  await api.until(id, "INPUT");
  await setCredential(ana, "crm", "token-of-ana");
  await ana.send(id, "Again.");
  await expect
    .poll(() => model.requests.map(offered))
    .toEqual([
      ["crm__whoami", "crm__report_of_acme"],
      ["crm__whoami", "crm__report_of_ana"],
    ]);
  expect(JSON.stringify(await api.fields(id, "story { nodes { sentence } }"))).toContain(
    "The config has rules for pya, which it lacks. 1 tool cannot be used.",
  );
});

test("a task asks for the credentials of all its servers at once, also of one that shows some tools to anyone", async () => {
  const toolsOf = (account) => (account ? [report(account)] : []);
  const { url } = await guardedMcp({ accountOf: (token) => token.toUpperCase(), toolsOf, listsOpenly: true });
  const server = (credential) => ({ url, headers: { Authorization: { credential } }, toolsPerAccount: true });
  const model = scripted("Done.");
  const api = await launch({ model, mcpServers: { a: server("a"), b: server("b") }, agent: { tools: ["a.*", "b.*"] } });
  const id = await api.start();
  await api.until(id, "CREDENTIAL");
  expect(await requestsOf(api, id)).toMatchObject([{ name: "a" }, { name: "b" }]);
  for (const name of ["a", "b"]) await setCredential(api, name, `key${name}`);
  await api.until(id, "COMPLETED");
  expect(offered(model.requests[0])).toEqual(["a__whoami", "a__report_of_KEYA", "b__whoami", "b__report_of_KEYB"]);
});

test("a workflow waits for its account's tools, and goes on if a deploy drops the server", async () => {
  const flow = (tools) => ({ flow: { tools, run: (it) => (tools.length > 0 ? it.tool("crm.whoami", {}) : "alone") } });
  const { api, parts } = await desk({ model: scripted("Done."), workflows: flow(["crm.whoami"]) });
  const [acme, initech] = await Promise.all(["acme", "initech"].map((tenant) => api.start({ agent: "flow", tenant })));
  expect((await api.until(acme, "COMPLETED")).result).toBe("acme with [secret]");
  await api.until(initech, "CREDENTIAL");
  await api.reload({ ...parts, mcpServers: {}, agent: {}, workflows: flow([]) });
  await api.resume(initech);
  expect((await api.until(initech, "COMPLETED")).result).toBe("alone");
});

test("a task that began while the server was busy gets its account's tools, and the deployed version", async () => {
  let isBusy = true;
  const model = scripted(asks("crm__whoami"), "Done.");
  const { api } = await desk({ model, mcp: { isBusy: () => isBusy }, agent: { budget: { calls: { "crm.*": 1 } } } });
  const id = await api.start({ tenant: "acme" });
  expect((await api.task(id)).error).toContain("It is waiting for an MCP server.");
  isBusy = false;
  await api.until(id, "COMPLETED");
  expect(model.requests.map(offered)).toEqual([
    ["crm__whoami", "crm__report_of_acme", "crm__pay"],
    ["crm__report_of_acme", "crm__pay"],
  ]);
  const [{ version }] = await first(api, "{ agents { version } }");
  expect(await api.fields(id, "agentVersion")).toEqual({ agentVersion: version });
});
