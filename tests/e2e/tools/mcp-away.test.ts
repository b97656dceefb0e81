import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { freePort } from "../../support/proxy.ts";
import { rawMcpServer } from "../../support/raw-mcp-server.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const tools = [
  { name: "look", annotations: { readOnlyHint: true } },
  { name: "send", annotations: { destructiveHint: false } },
];

test("a task that starts while its server is away waits and says so, others run, and it gets the server's tools", async () => {
  const port = await freePort();
  const model = scripted(asks("crm__send", "crm__send"), "Done.");
  const api = await launch({
    model,
    agent: { tools: ["crm.*", "sleep"], budget: { calls: { "crm.send": 1 } } },
    models: { plain: scripted("Done.") },
    agents: { other: { instructions: "Answer.", model: "plain" } },
    mcpServers: { crm: { url: `http://127.0.0.1:${port}/mcp` } },
  });
  const id = await api.start();
  await api.until(await api.start({ agent: "other" }), "COMPLETED");
  expect(await api.task(id)).toMatchObject({
    status: "QUEUED",
    error: expect.stringContaining("Cannot connect to the MCP server crm"),
  });
  const fork = (mode) =>
    api.query(`mutation ($id: ID!) { forkTask(input: { taskId: $id, atRevision: 0, tools: ${mode} }) { id } }`, { id });
  await expect(fork("SIMULATED")).rejects.toMatchObject(refusal("UNAVAILABLE", "MCP server crm"));

  await rawMcpServer({ tools, port });
  await api.until(id, "COMPLETED");
  expect(toolResults(model.requests[1])).toEqual(["done", expect.stringContaining("The limit of 1 calls")]);
  const { revision } = (await api.events(id)).find(({ type }) => type === "ModelRequested");
  expect(await api.request(id, revision)).toEqual(model.requests[0]);
  const { agents } = await api.query("{ agents { name version } }");
  expect(agents).toContainEqual({ name: "agent", version: (await api.fields(id, "agentVersion")).agentVersion });

  const forked = await api.until((await fork("RECORDED")).forkTask.id, "COMPLETED");
  expect((await api.calls(forked.id))[0]).toMatchObject({ tool: "crm__send", status: "SUCCEEDED" });
});

test("calls to a server that has left wait for it, spend no retries, and are then sent once", async () => {
  const first = await rawMcpServer({ tools });
  const model = scripted(asks("crm__look", "crm__send"), "Done.");
  const api = await launch({ model, agent: { tools: ["crm.*"] }, mcpServers: { crm: { url: first.url, retries: 0 } } });
  first.stop();
  const id = await api.start();
  await api.waitFor(id, async () => expect((await api.task(id)).error).toContain("MCP server crm"));

  const second = await rawMcpServer({ tools, port: first.port });
  expect(await api.until(id, "COMPLETED")).toMatchObject({ error: null });
  expect(toolResults(model.requests[1])).toEqual(["done", "done"]);
  expect(second.methods.filter((method) => method === "tools/call")).toHaveLength(2);
});
