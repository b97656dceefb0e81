import { HttpAgent } from "@ag-ui/client";
import { expect, test } from "vitest";
import { z } from "zod";
import { launch } from "../../support/app.ts";
import { directedModel } from "../../support/directed-model.ts";
import { bearer, shopTools, tappedFetch, withHelper } from "../../support/protocols.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const agentAt = (url, token = "admin", { name = "agent", ...more } = {}) =>
  new HttpAgent({ url: `${url}/ag-ui/${name}`, headers: bearer(token), threadId: "thread-1", ...more });

function say(agent, content) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return agent.runAgent();
}

const resume = (agent, payload, status = "resolved") =>
  agent.runAgent({ resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status, payload })) });

const transcript = ({ messages }) =>
  messages.map(
    ({ role, content, toolCalls }) =>
      `${role}: ${toolCalls?.map(({ function: f }) => f.name + f.arguments) ?? content}`,
  );

test("a thread has text, tool calls and state, and its approvals and questions are interrupts", async () => {
  const { tools, ran } = shopTools();
  const model = scripted(
    asks("lookup"),
    asks("refund"),
    asks(["ask_person", { question: "Which card?" }]),
    "Refunded.",
    asks("refund"),
    "Not again.",
  );
  const api = await launch({ model, tools, agent: { tools: ["lookup", "refund", "ask_person"] } });
  const agent = agentAt(api.url, "admin", { initialState: { theme: "dark" } });

  await say(agent, "Refund 1182.");
  expect(agent.pendingInterrupts).toMatchObject([
    { reason: "tool_call", toolCallId: agent.messages.at(-1).toolCalls[0].id },
  ]);
  expect(agent.state).toMatchObject({ theme: "dark", status: "WAITING", waitingFor: ["APPROVAL"], plan: [] });
  await resume(agent, { approved: true });
  expect(agent.pendingInterrupts).toMatchObject([{ reason: "input_required", message: "Which card?" }]);
  await resume(agent, { answer: "Visa." });
  expect(toolResults(model.requests.at(-1)).at(-1)).toContain("Visa.");
  await say(agent, "Once more.");
  await resume(agent, undefined, "cancelled");

  const calls = (name, result) => [`assistant: ${name}{"order":"1182"}`, expect.stringContaining(result)];
  const told = (...answer) => [
    ...[
      "user: Refund 1182.",
      ...calls("lookup", "for staff only"),
      ...calls("refund", "refunded"),
      "assistant: Which card?",
      ...answer,
    ],
    ...["assistant: Refunded.", "user: Once more.", ...calls("refund", "denied"), "assistant: Not again."],
  ];
  expect([transcript(agent), agent.pendingInterrupts, ran.length]).toEqual([told(), [], 2]);
  const reloaded = agentAt(api.url);
  await reloaded.runAgent();
  expect(transcript(reloaded)).toEqual(told("user: Visa."));
});

test("a failed attempt's text is withdrawn, and a client that leaves cancels nothing and can come back", async () => {
  const { model, next } = await directedModel();
  const api = await launch({ model });
  const agent = agentAt(api.url);
  const running = say(agent, [
    { type: "text", text: "Read it." },
    {
      type: "document",
      source: { type: "data", value: btoa("The total is 40."), mimeType: "text/plain" },
      metadata: { filename: "bill.txt" },
    },
  ]);
  const last = (of) => of.messages.slice(1).map(({ content }) => content);
  const first = await next();
  expect(JSON.stringify(first.request)).toMatch(/bill.txt.*The total is 40./);
  first.write("Wrong");
  await expect.poll(() => last(agent)).toEqual(["Wrong"]);
  first.cut();
  const second = await next();
  second.write("It is ");
  await expect.poll(() => last(agent)).toEqual(["It is "]);
  agent.abortRun();
  await running;

  const back = agent.runAgent();
  second.write("40");
  await expect.poll(() => last(agent)).toEqual(["It is 40"]);
  second.end(".");
  await back;
  expect([last(agent), agent.state.status]).toEqual([["It is 40."], "WAITING"]);
});

test("an answer to a call that has been edited since approves nothing, and the new version is asked for", async () => {
  const { tools, ran } = shopTools();
  tools.refund.approval = { approvers: 2 };
  const api = await launch({ model: scripted(asks("refund"), "Done."), tools });
  const agent = agentAt(api.url);
  await say(agent, "Refund.");
  await api.as("approver").approve(agent.pendingInterrupts[0].toolCallId, { arguments: { order: "7" } });
  await resume(agent, true);
  expect([ran, transcript(agent).at(-1)]).toEqual([[], 'assistant: refund{"order":"7"}']);
  await resume(agent, true);
  expect([ran, transcript(agent).at(-1)]).toEqual([[["refund", "7"]], "assistant: Done."]);
});

test("an end user sees and decides only what is theirs", async () => {
  const { tools } = shopTools();
  const api = await launch({
    model: scripted(asks("lookup"), asks("refund"), asks("book"), "Booked."),
    tools,
    agents: { other: { instructions: "Other." } },
  });
  const wire = tappedFetch();
  const agent = agentAt(api.url, "user", { fetch: wire.fetch });
  const running = say(agent, "Book.");
  await expect.poll(() => agent.state.waitingFor).toEqual(["APPROVAL"]);
  const { id } = await api.untilCall(agent.state.taskId, "AWAITING_APPROVAL");
  const post = (name, token, body) =>
    fetch(`${api.url}/ag-ui/${name}`, {
      method: "POST",
      headers: bearer(token, { "Content-Type": "application/json" }),
      body: JSON.stringify({ threadId: "thread-1", runId: "r", messages: [], ...body }),
    }).then(({ status }) => status);
  const resumeWith = (payload) => ({ resume: [{ interruptId: `approval:${id}:1:0`, status: "resolved", payload }] });
  const hello = { messages: [{ id: "m", role: "user", content: "Hi." }] };
  expect(await post("agent", "user", resumeWith({ approved: true }))).toBe(404);
  expect(await post("agent", "admin", resumeWith({}))).toBe(400);
  expect([
    await post("other", "user", hello),
    await post("agent", "viewer", hello),
    await post("agent", "none", hello),
  ]).toEqual([403, 403, 401]);
  expect([await post("agent", "operator", {}), await post("agent", "user", { threadId: 1 })]).toEqual([400, 400]);

  await api.approve(id);
  await running;
  await resume(agent, true);
  expect(transcript(agent)).toEqual([
    "user: Book.",
    'assistant: book{"order":"1182"}',
    "tool: SUCCEEDED",
    "assistant: Booked.",
  ]);
  await agentAt(api.url, "user", { fetch: wire.fetch }).runAgent();
  expect(wire.text).not.toMatch(/lookup|refund|staff only|stateBar|plan/);
});

test("questions that are open together are each an interrupt", async () => {
  const run = (flow) => Promise.all([flow.ask("Where?"), flow.ask("When?")]);
  const api = await launch({ model: scripted("Hi."), workflows: { plan: { run } } });
  const agent = agentAt(api.url, "admin", { name: "plan" });
  await say(agent, "Plan it.");
  const answers = { "Where?": "Here.", "When?": "Now." };
  const entries = agent.pendingInterrupts.map(({ id, message }) => ({
    interruptId: id,
    status: "resolved",
    payload: answers[message],
  }));
  expect((await agent.runAgent({ resume: entries.reverse() })).result).toEqual(["Here.", "Now."]);
});

test("a workflow's run gives its result, or its failure", async () => {
  const run = (_flow, { n }) => (n > 0 ? { sum: n + 1 } : Promise.reject(new Error("Too small.")));
  const api = await launch({ model: scripted("Hi."), workflows: { add: { input: z.object({ n: z.number() }), run } } });
  const add = (n, subscriber) =>
    agentAt(api.url, "admin", { name: "add", threadId: `t${n}` }).runAgent(
      { forwardedProps: { input: { n } } },
      subscriber,
    );
  expect((await add(1)).result).toEqual({ sum: 2 });
  const errors = [];
  await add(0, { onRunErrorEvent: ({ event }) => void errors.push(event) }).catch(() => {});
  expect(errors).toMatchObject([{ code: "FAILED", message: expect.stringContaining("Too small.") }]);
});

test("a child's question is an interrupt, and a run that is repeated shows nothing twice", async () => {
  const helper = scripted(asks(["ask_person", { question: "Which seat?" }]), "Booked.");
  const api = await launch(withHelper(helper));
  const agent = agentAt(api.url);
  await say(agent, "Book.");
  const [{ id: interruptId, message }] = agent.pendingInterrupts;
  for (const _ of ["first", "repeated"])
    await agent.runAgent({ resume: [{ interruptId, status: "resolved", payload: "Aisle." }] });
  expect([message, toolResults(helper.requests[1])[0]]).toEqual(["Which seat?", expect.stringContaining("Aisle.")]);
  expect(transcript(agent).map((line) => line.split(/[:{]/)[0])).toEqual(["user", "assistant", "tool", "assistant"]);
});

test("an answer that fails verification is removed, and a workflow's first request can be repeated", async () => {
  const api = await launch({
    model: scripted("It is 140.", "It is 95."),
    agent: { verify: { checks: { cheap: (answer) => answer.includes("95") || "Too dear." } } },
    workflows: { add: { input: z.object({ n: z.number() }), run: (_flow, { n }) => n + 1 } },
  });
  const agent = agentAt(api.url);
  await say(agent, "Quote.");
  expect(transcript(agent)).toEqual(["user: Quote.", "assistant: It is 95."]);
  const workflow = agentAt(api.url, "admin", {
    name: "add",
    initialMessages: [{ id: "m", role: "user", content: "Add." }],
  });
  for (const _ of ["first", "repeated"])
    expect((await workflow.runAgent({ forwardedProps: { input: { n: 1 } } })).result).toBe(2);
});
