import { expect, test } from "vitest";
import { runTurns } from "../../support/app.ts";
import { rawMcpServer, textResult } from "../../support/raw-mcp-server.ts";
import { asks } from "../../support/scripted-model.ts";

test("every usable tool works, whatever the schemas beside it, and the others are reported", async () => {
  const by = (field) => ({ properties: { [field]: { type: "string" } }, required: [field] });
  const tools = [
    { name: "either", inputSchema: { anyOf: [by("id"), { $ref: "#/$defs/mail" }], $defs: { mail: by("email") } } },
    { name: "open", inputSchema: { type: "object", properties: { x: true, y: false } }, description: null },
    { name: "bare" },
    { name: "bare" },
    { name: "scalar", inputSchema: { type: "string" } },
  ].map((tool) => ({ ...tool, annotations: { readOnlyHint: true, title: null } }));
  const onCall = () => ({ ...textResult("Found 2 orders."), structuredContent: { orders: [1, 2] } });
  const { url } = await rawMcpServer({ tools: [...tools, null], onCall });
  const { api, id, model, results } = await runTurns(
    [asks(["crm__either", { email: "a" }], ["crm__open", { x: 1 }], "crm__bare", "crm__either")],
    { agent: { tools: ["crm.*"] }, mcpServers: { crm: { url } } },
  );

  const found = 'Found 2 orders.\n{"orders":[1,2]}';
  expect(results).toEqual([found, found, found, expect.stringContaining("Invalid arguments")]);
  expect((await api.calls(id))[0].result).toBe(found);
  const [either, open, bare, ...others] = model.requests[0].tools.map((tool) => tool.function.parameters);
  expect(either).toMatchObject({
    type: "object",
    properties: { id: {}, email: {} },
    description: expect.stringContaining("anyOf"),
  });
  expect(either).not.toHaveProperty("anyOf");
  expect([open, bare, others]).toEqual([{ type: "object", properties: { x: {} } }, { type: "object" }, []]);
  expect(api.logged).toMatchObject([{ server: "crm", tools: [expect.stringContaining("scalar"), expect.any(String)] }]);
});
