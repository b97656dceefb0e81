import { expect, test, vi } from "vitest";
import { z } from "../../../src/index.ts";
import { refusal } from "../../support/api-client.ts";
import { gate } from "../../support/async.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const systemOf = ({ messages }) => messages[0].content;
const told = (instructions) => ({ agent: { instructions } });
const refuses = () => Promise.reject(Object.assign(new Error("There is no such model."), { status: 404 }));

/** A turn that the test holds back, so that it can act while the request is in flight. */
function held(turn) {
  const [asked, released] = [gate(), gate()];
  const answer = async () => {
    asked.open();
    await released.opened;
    return typeof turn === "function" ? turn() : turn;
  };
  return { answer, asked: asked.opened, release: released.open };
}

async function rebuiltRequests(api, id) {
  const requests = (await api.events(id)).filter(({ type }) => type === "ModelRequested");
  return Promise.all(requests.map(({ revision }) => api.request(id, revision)));
}

const fork = async (api, input) =>
  (await api.query("mutation ($input: ForkTaskInput!) { forkTask(input: $input) { id } }", { input })).forkTask.id;

test("the next request has the new instructions and tools, and earlier requests, calls and forks keep the old", async () => {
  const model = scripted(asks("look"), "Hello.", asks("look"), "Done.");
  const parts = (text) => ({
    model,
    tools: { look: { description: text, effect: "read", run: () => "ok" } },
    ...told(text),
  });
  const api = await launch(parts("Be brief."));
  const id = await api.start({ conversation: true });
  const { revision: before } = await api.until(id, "INPUT");
  const versionOf = async (task, at) => (await api.fields(task, "agentVersion", at)).agentVersion;
  const standing = () => api.fields(id, "outdated actions");
  expect(await standing()).toEqual({ outdated: false, actions: expect.not.arrayContaining(["UPGRADE"]) });
  expect((await api.upgrade(id)).revision).toBe(before);

  await api.reload(parts("Be thorough."));
  expect(await standing()).toEqual({ outdated: true, actions: expect.arrayContaining(["UPGRADE"]) });
  const upgraded = await api.as("operator").upgrade(id);
  expect(upgraded).toMatchObject({ status: "WAITING", revision: before + 1 });
  expect((await standing()).outdated).toBe(false);
  await api.send(id, "Again.");
  const { revision: after } = await api.until(id, "INPUT");

  const texts = ["Be brief.", "Be brief.", "Be thorough.", "Be thorough."];
  expect(model.requests.map(({ tools }) => tools[0].function.description)).toEqual(texts);
  expect(model.requests.map(systemOf)).toEqual(texts.map((text) => expect.stringContaining(text)));
  expect(model.requests[2].messages.slice(2, 5)).toEqual(model.requests[3].messages.slice(2, 5));
  expect(await rebuiltRequests(api, id)).toEqual(model.requests);

  const versions = [await versionOf(id, before), upgraded.agentVersion];
  expect((await api.events(id))[before + 1]).toMatchObject({
    type: "TaskUpgraded",
    actor: "operator",
    data: { from: versions[0], agentVersion: versions[1] },
  });
  const why = async (call) => (await api.query(`{ why(toolCallId: "${call.id}") { agentVersion } }`)).why.agentVersion;
  expect(await Promise.all((await api.calls(id)).map(why))).toEqual(versions);

  for (const [index, atRevision] of [before, after].entries()) {
    const forked = await fork(api, { taskId: id, atRevision, tools: "LIVE" });
    await api.send(forked, "And you?");
    await api.until(forked, "INPUT");
    expect(await versionOf(forked)).toBe(versions[index]);
    expect(systemOf(model.requests.at(-1))).toContain(texts[index * 2]);
  }
});

test("a task that is stuck on a wrong model name goes on, and one that a person paused stays paused", async () => {
  const complete = (request) => (request.model === "right" ? scripted("Done.").complete(request) : refuses());
  const api = await launch({ model: { model: "wrong", complete } });
  const stuck = await api.start();
  expect((await api.until(stuck, "PAUSED")).error).toContain("no such model");
  const paused = await api.start({ conversation: true });
  await api.until(paused, "PAUSED");
  await api.stop();

  const idle = await launch({ model: { model: "right", complete } }, api.stores, { roles: [] });
  await idle.resume(paused).then(() => idle.pause(paused));
  expect((await idle.upgrade(paused)).status).toBe("PAUSED");
  expect(await idle.upgrade(stuck)).toMatchObject({ status: "QUEUED", error: null });
  const working = await launch({ model: { model: "right", complete } }, api.stores);
  expect((await working.until(stuck, "COMPLETED")).reply).toBe("Done.");
});

test("a task that is held up by a removed tool goes on, and its waiting call to that tool is refused", async () => {
  const model = scripted(asks("refund", "mail"), "Done.");
  const [refund, mail] = [vi.fn(() => "refunded"), vi.fn(() => "sent")].map((run) => ({ approval: true, run }));
  const api = await launch({ model, tools: { refund, mail } });
  const id = await api.start();
  await api.until(id, "APPROVAL");
  await api.reload({ model, tools: { mail: { ...mail, approval: false } } });
  await api.upgrade(id);
  await api.until(id, "APPROVAL");
  const calls = await api.calls(id);
  expect(calls.map(({ status }) => status)).toEqual(["FAILED", "AWAITING_APPROVAL"]);
  await api.approve(calls[1].id);
  await api.until(id, "COMPLETED");
  expect(toolResults(model.requests[1])).toEqual([expect.stringContaining("no longer has the tool refund"), "sent"]);
  expect(refund.run).not.toHaveBeenCalled();
});

test("a call in flight is recorded, and can be undone although the new version has dropped its tool", async () => {
  const [call, compensate] = [held("paid"), vi.fn()];
  const parts = { model: scripted(asks("pay"), "Done."), tools: { pay: { run: call.answer, compensate } } };
  const api = await launch(parts);
  const id = await api.start();
  await call.asked;
  await api.reload({ ...parts, agent: { tools: [] } });
  await api.upgrade(id);
  call.release();
  await api.until(id, "COMPLETED");
  expect(parts.model.requests[1].tools).toBeUndefined();
  expect(toolResults(parts.model.requests[1])).toEqual(["paid"]);
  await api.compensate(id);
  await api.eventually(() => expect(compensate).toHaveBeenCalledOnce());
});

test("a reply in flight is kept, but its calls run only with a tool and a schema that the new version shares", async () => {
  const turn = held(asks("gone", ["changed", { amount: 5 }], "same"));
  const [model, run] = [scripted(turn.answer, "Done."), vi.fn(() => "ok")];
  const tools = (input) => ({ gone: { run }, changed: { input, run }, same: { run } });
  const api = await launch({ model, tools: tools(z.object({ amount: z.number() })) });
  const id = await api.start();
  await turn.asked;
  const cents = z.object({ cents: z.number().optional() });
  await api.reload({ model, tools: tools(cents), agent: { tools: ["changed", "same"] } });
  await api.upgrade(id);
  turn.release();
  await api.until(id, "COMPLETED");
  const refused = ["The tool gone", "schema has changed"].map((text) => expect.stringContaining(text));
  expect(toolResults(model.requests[1])).toEqual([...refused, "ok"]);
  expect(run).toHaveBeenCalledOnce();
  expect(await rebuiltRequests(api, id)).toEqual(model.requests);
});

test("a fallback's request that fails after the upgrade is logged under its own name, and pauses nothing", async () => {
  const turn = held(refuses);
  const models = { second: { complete: turn.answer } };
  const api = await launch({ model: { complete: refuses, fallback: "second" }, models });
  const id = await api.start();
  await turn.asked;
  await api.reload({ model: scripted("Done.") });
  await api.upgrade(id);
  turn.release();
  await api.until(id, "COMPLETED");
  const failures = (await api.events(id)).filter(({ type }) => type === "ModelFailed");
  expect(failures.map(({ data }) => data.model)).toEqual(["default", "second"]);
});

test("an answer for the old rules gets another attempt, and one that was final is not judged again", async () => {
  const turn = held("Five.");
  const model = scripted(
    (request) => (request.messages[1].content.includes("Chat") ? "Hi." : turn.answer()),
    '{"n":5}',
  );
  const api = await launch({ model });
  const [chat, id] = [await api.start({ goal: "Chat.", conversation: true }), await api.start()];
  await Promise.all([api.until(chat, "INPUT"), turn.asked]);
  await api.reload({ model, agent: { result: z.object({ n: z.number() }), verify: { attempts: 1 } } });
  await api.upgrade(id);
  turn.release();
  expect((await api.until(id, "COMPLETED")).result).toEqual({ n: 5 });
  expect((await api.upgrade(chat)).waitingFor).toEqual(["INPUT"]);
  await api.send(chat, "How many?");
  expect((await api.until(chat, "INPUT")).result).toEqual({ n: 5 });
});

test("a task whose stage was renamed goes on in the stage that is named", async () => {
  const asking = (request) =>
    systemOf(request).includes("Draft") ? asks(["ask_person", { question: "Which?" }]) : "Sent.";
  const model = scripted(asking, "Done.");
  const parts = (...names) => ({
    model,
    agent: {
      tools: ["ask_person"],
      stages: names.map((name, index) => ({ name, instructions: index ? "Send." : "Draft." })),
    },
  });
  const api = await launch(parts("draft", "send"));
  const id = await api.start();
  await api.until(id, "INPUT");
  await api.reload(parts("write", "deliver"));
  const lacks = 'lacks its stage "draft". Name the stage in which it goes on. The stages are: write, deliver.';
  await expect(api.upgrade(id)).rejects.toMatchObject(refusal("CONFLICT", lacks));
  expect(await api.fields(id, "upgradeRefusal upgradeStages")).toEqual({
    upgradeRefusal: expect.stringContaining(lacks),
    upgradeStages: ["write", "deliver"],
  });
  await expect(api.upgrade(id, "wirte")).rejects.toMatchObject(refusal("BAD_USER_INPUT", 'no stage "wirte"'));
  await api.upgrade(id, "write");
  await api.send(id, "That one.");
  await api.until(id, "COMPLETED");
  const completed = (await api.events(id)).filter(({ type }) => type === "StageCompleted");
  expect(completed.map(({ data }) => data.stage)).toEqual(["write", "deliver"]);
});

test("an upgrade between the start of a stage and its first request shows the new tools", async () => {
  const model = scripted("Done.");
  const stages = ["one", "two"].map((name) => ({ name, instructions: name }));
  const parts = (description) => ({
    model,
    tools: { look: { description, run() {} } },
    agent: { stages, budget: { steps: 1 } },
  });
  const api = await launch(parts("Old."));
  const id = await api.start();
  await api.until(id, "BUDGET");
  await api.reload(parts("New."));
  await api.upgrade(id);
  await api.raise(id, { steps: 2 });
  await api.until(id, "COMPLETED");
  expect(model.requests.map(({ tools }) => tools[0].function.description)).toEqual(["Old.", "New."]);
  expect(await rebuiltRequests(api, id)).toEqual(model.requests);
});

test("state fields are migrated once, and a migration that throws refuses the upgrade", async () => {
  const model = scripted(asks(["update_state", { usd: 2 }]), "Noted.");
  const parts = (state) => ({ model, agent: { state } });
  const inCents = (migration) =>
    parts({ version: 2, fields: { cents: { schema: z.number() } }, migrations: { 2: migration } });
  const api = await launch(parts({ fields: { usd: { schema: z.number() } } }));
  const id = await api.start({ conversation: true });
  await api.until(id, "INPUT");
  await api.reload(inCents(({ eur }) => ({ cents: eur.toFixed() })));
  await expect(api.upgrade(id)).rejects.toMatchObject(refusal("CONFLICT", "a migration of its state fields failed"));
  await api.reload(inCents(({ usd }) => ({ cents: usd * 100 })));
  expect((await api.upgrade(id)).stateBar).toContain("cents = 200");
  await api.stop();
  const restarted = await launch(
    inCents(({ usd }) => ({ cents: usd * 100 })),
    api.stores,
  );
  expect(await restarted.state(id)).toMatchObject({ version: 2, fields: { cents: 200 } });
});

test("a task takes the new limits, but for those that a person set, and a child keeps its share", async () => {
  const model = scripted((request) => (request.tools ? asks(["delegate", { agent: "helper", goal: "Ask." }]) : "Hi."));
  const waits = scripted(asks(["ask_person", { question: "Which?" }]));
  const parts = (budget) => ({
    model,
    models: { waits },
    agent: { budget, delegates: ["helper"] },
    agents: { helper: { instructions: "Help.", model: "waits", tools: ["ask_person"], budget } },
  });
  const api = await launch(parts({ steps: 10, tokens: 10_000 }));
  const id = await api.start();
  await api.until(id, "CHILDREN");
  const [child] = await api.eventually(async () => (await api.children(id))[0].id && api.children(id));
  await api.raise(id, { tokens: 50_000 });
  await api.reload(parts({ steps: 20, tokens: 20_000 }));
  await api.upgrade(id);
  expect(await api.fields(child.id, "outdated")).toEqual({ outdated: true });
  await api.upgrade(child.id);
  const budgetOf = async (task) => (await api.fields(task, "budget { steps tokens }")).budget;
  expect([await budgetOf(id), await budgetOf(child.id)]).toEqual([{ steps: 20, tokens: 50_000 }, child.budget]);
});

test("a live fork keeps what it varied", async () => {
  const model = scripted("Hello.");
  const parts = (text) => ({ model, tools: { look: { description: text, run() {} }, pay: { run() {} } } });
  const api = await launch(parts("Old."));
  const taskId = await api.start({ conversation: true });
  const { revision: atRevision } = await api.until(taskId, "INPUT");
  const id = await fork(api, { taskId, atRevision, tools: "LIVE", toolNames: ["look"] });
  await api.reload(parts("New."));
  await api.upgrade(id);
  await api.send(id, "Again.");
  await api.until(id, "INPUT");
  expect(model.requests.at(-1).tools.map((tool) => tool.function.description)).toEqual(["New."]);
});

test("what cannot be upgraded is refused with the reason", async () => {
  const model = scripted("Hello.");
  const workflows = { wait: { run: (flow) => flow.sleep("1d") } };
  const api = await launch({ model, workflows, agents: { other: { instructions: "Other." } } });
  const [ended, open] = [await api.start(), await api.start({ conversation: true })];
  const [other, workflow] = [
    await api.start({ agent: "other", conversation: true }),
    await api.start({ agent: "wait" }),
  ];
  await api.until(ended, "COMPLETED");
  await api.stop();
  const stages = [{ name: "only", instructions: "Do it." }];
  const next = await launch({ model, workflows, agent: { stages } }, api.stores, { roles: [] });
  const dryRun = await fork(next, { taskId: open, atRevision: 0, tools: "SIMULATED" });
  for (const [id, code, reason] of [
    [ended, "CONFLICT", "is COMPLETED"],
    [open, "CONFLICT", "the deployed version has gained stages"],
    [other, "NOT_FOUND", 'There is no agent "other"'],
    [workflow, "CONFLICT", "takes the deployed code by itself"],
    [dryRun, "CONFLICT", "it is a dry run"],
  ]) {
    await expect(next.upgrade(id)).rejects.toMatchObject(refusal(code, reason));
    expect((await next.fields(id, "outdated")).outdated).toBe(id === open);
  }
  await expect(next.as("viewer").upgrade(open)).rejects.toMatchObject(refusal("FORBIDDEN"));
});
