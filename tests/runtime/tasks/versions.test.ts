import { expect, test, vi } from "vitest";
import { launch } from "../../support/runtime.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

async function conversationUnder(parts) {
  const api = await launch(parts);
  const id = await api.start({ conversation: true });
  await api.until(id, "INPUT");
  return { api, id };
}

test("a task keeps the version that it began with, and a new task gets the new one", async () => {
  const model = scripted((request) => request.messages[0].content);
  const parts = (instructions) => ({ model, agent: { instructions, preamble: "" } });
  const { api, id } = await conversationUnder(parts("Old."));
  await api.reload(parts("New."));
  await api.send(id, "And now?");
  const fresh = await api.start();
  expect([(await api.until(id, "INPUT")).reply, (await api.until(fresh, "COMPLETED")).reply]).toEqual(["Old.", "New."]);
  const { agents } = await api.query("{ agents { version } }");
  expect((await api.fields(fresh, "agentVersion")).agentVersion).toBe(agents[0].version);
  expect((await api.fields(id, "agentVersion")).agentVersion).not.toBe(agents[0].version);
});

test.each([
  ["became stricter", { effect: "read" }, { approval: true }],
  ["became milder", { approval: true }, { effect: "read" }],
  ["lost its approval function", { approval: () => false }, {}],
])("where a tool %s, the stricter rule wins", async (_name, before, after) => {
  const parts = (tool) => ({ model: scripted("Hello.", asks("pay")), tools: { pay: { ...tool, run: vi.fn() } } });
  const { api, id } = await conversationUnder(parts(before));
  await api.reload(parts(after));
  await api.send(id, "Pay.");
  expect(await api.untilCall(id, "AWAITING_APPROVAL")).toMatchObject({ effect: "IRREVERSIBLE" });
});

test("a worker leaves a task whose tools it lacks, says so, and takes it once it has them", async () => {
  const model = scripted("Hello.", "Back.");
  const whole = { model, tools: { pay: { run: vi.fn() } } };
  const { api, id } = await conversationUnder(whole);
  await api.reload({ model });
  await api.send(id, "Still there?");
  await api.until(await api.start(), "COMPLETED");
  await api.clock.advance(10_000);
  expect(await api.task(id)).toMatchObject({ status: "QUEUED", error: expect.stringContaining("needs tool pay") });
  expect(api.logged).toMatchObject([{ level: "warn", missing: ["tool pay"] }]);
  await api.reload(whole);
  expect((await api.until(id, "INPUT")).reply).toBe("Back.");
});

test("a child that no worker can run any more frees its parent when it is cancelled, and says what an undo lacks", async () => {
  const parts = (tools) => ({
    model: scripted(asks(["delegate", { agent: "clerk", goal: "Pay." }]), "Done."),
    models: { clerk: scripted(asks("pay"), asks(["ask_person", { question: "More?" }])) },
    tools,
    agent: { tools: [], delegates: ["clerk"] },
    agents: { clerk: { instructions: "Pay.", model: "clerk", tools: ["ask_person", ...Object.keys(tools)] } },
  });
  const pay = { run: () => "paid", compensate: vi.fn() };
  const api = await launch(parts({ pay }));
  const id = await api.start();
  await api.settled();
  expect(await api.children(id)).toMatchObject([{ status: "WAITING", question: "More?" }]);
  const [child] = await api.children(id);
  await api.reload(parts({}));
  await api.cancel(child.id);
  await api.until(id, "COMPLETED");

  expect((await api.compensate(child.id)).error).toMatch(/^Undoing it needs tool pay/);
  await api.reload(parts({ pay }));
  await api.eventually(() => expect(pay.compensate).toHaveBeenCalledOnce());
});
