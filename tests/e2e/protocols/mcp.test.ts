import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { Client as Client2025 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Transport2025 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { launch } from "../../support/app.ts";
import { gate } from "../../support/async.ts";
import { bearer, shopTools, withHelper } from "../../support/protocols.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const INFO = { name: "test", version: "1" };

async function connect(client, Transport, url, token) {
  await client.connect(new Transport(new URL(`${url}/mcp`), { requestInit: { headers: bearer(token) } }));
  onTestFinished(() => client.close());
  return client;
}

const older = (url, token = "admin") => connect(new Client2025(INFO), Transport2025, url, token);
const current = (url, token = "admin", options = {}) =>
  connect(
    new Client(INFO, { versionNegotiation: { mode: "auto" }, ...options }),
    StreamableHTTPClientTransport,
    url,
    token,
  );

const textOf = ({ content }) => content[0].text;
const namesFor = async (client) => (await client.listTools()).tools.map(({ name }) => name);

test.each([older, current])(
  "each agent and workflow is a tool, and an auditor gets search and why (%$)",
  async (clientAt) => {
    const workflows = {
      add: { description: "Adds one.", input: z.object({ n: z.number() }), run: (_flow, { n }) => ({ sum: n + 1 }) },
      search: { input: z.array(z.string()), run: (_flow, words) => words.length },
    };
    const api = await launch({
      model: scripted(asks("lookup"), "It has shipped."),
      tools: shopTools().tools,
      workflows,
    });
    const [operator, user, auditor] = await Promise.all(
      ["operator", "user", "auditor"].map((token) => clientAt(api.url, token)),
    );
    expect(await Promise.all([operator, user, auditor].map(namesFor))).toEqual([
      ["agent", "add", "search"],
      ["agent"],
      ["search", "why"],
    ]);
    expect(await namesFor(await clientAt(api.url))).toEqual(["agent", "add", "search", "audit.search", "why"]);
    expect((await operator.listTools()).tools[1]).toMatchObject({
      description: "Adds one.",
      inputSchema: { required: ["n"] },
    });

    const ask = { name: "agent", arguments: { goal: "Where is it?" }, _meta: { "perdure/idempotencyKey": "k" } };
    const answer = await user.callTool(ask);
    expect([answer.content, (await user.callTool(ask))._meta]).toEqual([
      [{ type: "text", text: "It has shipped." }],
      answer._meta,
    ]);
    expect((await operator.callTool({ name: "add", arguments: { n: 1 } })).structuredContent).toEqual({ sum: 2 });
    expect(textOf(await operator.callTool({ name: "search", arguments: { input: ["a"] } }))).toBe("1");
    expect(await operator.callTool({ name: "add", arguments: { n: "1" } })).toMatchObject({ isError: true });
    for (const name of ["add", "why"])
      await expect(user.callTool({ name, arguments: {} })).rejects.toThrow("has no tool");
    const foreign = await api.start();
    expect(textOf(await user.callTool({ name: "agent", arguments: { taskId: foreign } }))).toContain(
      "There is no task",
    );
    await expect(clientAt(api.url, "wrong")).rejects.toThrow();

    const filter = { subject: "customer-1", type: ["ToolCallSucceeded"] };
    const [event] = (await auditor.callTool({ name: "search", arguments: filter })).structuredContent.events;
    const why = await auditor.callTool({
      name: "why",
      arguments: { toolCallId: `${event.taskId}.${event.data.call}` },
    });
    expect(why.structuredContent).toMatchObject({ call: { tool: "lookup" }, causes: [{ quote: "Where is it?" }] });
  },
);

test("a client with no forms gets progress while others approve, answers by another call, and cancels nothing by leaving", async () => {
  const model = scripted(asks("refund"), asks(["ask_person", { question: "Which card?" }]), "Refunded.");
  const api = await launch({ model, tools: shopTools().tools, agent: { tools: ["refund", "ask_person"] } });
  const client = await older(api.url);
  const [waits, leaving] = [gate(), new AbortController()];
  const onprogress = ({ message }) => message.includes("APPROVAL") && waits.open(/Task (\S+)/.exec(message)[1]);
  const left = client.callTool({ name: "agent", arguments: { goal: "Refund." } }, undefined, {
    onprogress,
    signal: leaving.signal,
  });
  const taskId = await waits.opened;
  leaving.abort();
  await expect(left).rejects.toThrow();
  await client.close();

  const back = await older(api.url);
  const waiting = back.callTool({ name: "agent", arguments: { taskId } });
  await api.approve((await api.untilCall(taskId, "AWAITING_APPROVAL")).id);
  expect(textOf(await waiting)).toContain("It asks: Which card?");
  expect(textOf(await back.callTool({ name: "agent", arguments: { taskId, goal: "Visa." } }))).toBe("Refunded.");
});

test("a client with forms puts approvals and questions before its user", async () => {
  const { tools, ran } = shopTools();
  const model = scripted(asks("book"), asks("book"), asks(["ask_person", { question: "Which seat?" }]), "Booked.");
  const api = await launch({ model, tools, agent: { tools: ["book", "ask_person"] } });
  const client = await current(api.url, "user", { capabilities: { elicitation: {} } });
  const asked = [];
  const answers = [
    { action: "decline" },
    { action: "accept", content: { approved: true } },
    { action: "accept", content: { answer: "Aisle." } },
  ];
  client.setRequestHandler("elicitation/create", ({ params }) => answers[asked.push(params.message) - 1]);
  expect(textOf(await client.callTool({ name: "agent", arguments: { goal: "Book." } }))).toBe("Booked.");
  expect(asked).toEqual([...Array(2).fill('Approve book with {"order":"1182"}?'), "Which seat?"]);
  expect([ran.length, toolResults(model.requests.at(-1)).at(-1)]).toEqual([1, expect.stringContaining("Aisle.")]);
});

test("a long run is an MCP task, which outlives its server, asks for input and can be cancelled", async () => {
  const parts = { model: scripted(asks("book"), "Booked."), tools: shopTools().tools };
  const tasksAt = async (url, token) => {
    const tasks = new TasksClientExtension();
    await current(url, token, { capabilities: { elicitation: {} }, extensions: [tasks] });
    return tasks;
  };
  const first = await launch(parts);
  const begin = async (tasks) => (await tasks.callTool({ name: "agent", arguments: { goal: "Book." } })).task.taskId;
  const [id, foreign] = [await begin(await tasksAt(first.url, "user")), await begin(await tasksAt(first.url, "admin"))];
  await first.app.stop();

  const second = await launch(parts, first.stores);
  const tasks = await tasksAt(second.url, "user");
  await expect.poll(async () => (await tasks.get(id)).status).toBe("input_required");
  const [key] = Object.keys((await tasks.get(id)).inputRequests);
  await expect(tasks.update(id, { [key]: { action: "accept", content: {} } })).rejects.toThrow("does not fit");
  await tasks.update(id, { [key]: { action: "accept", content: { approved: true } } });
  expect(await tasks.waitFor(id, { pollIntervalMs: 20 })).toMatchObject({
    status: "completed",
    result: { content: [{ text: "Booked." }] },
  });
  await tasks.cancel(id);

  for (const asking of ["get", "cancel"]) await expect(tasks[asking](foreign)).rejects.toThrow(/not found/i);
  const own = await tasksAt(second.url, "admin");
  await own.cancel(foreign);
  expect((await own.get(foreign)).status).toBe("cancelled");
});

test("a child's question comes back as a result, and the next call answers it", async () => {
  const api = await launch(withHelper(scripted(asks(["ask_person", { question: "Which seat?" }]), "Booked.")));
  const client = await older(api.url);
  const asked = await client.callTool({ name: "agent", arguments: { goal: "Book." } });
  expect(textOf(asked)).toContain("It asks: Which seat?");
  const answer = { taskId: asked._meta["perdure/taskId"], goal: "Aisle." };
  expect(textOf(await client.callTool({ name: "agent", arguments: answer }))).toBe("Done.");
});
