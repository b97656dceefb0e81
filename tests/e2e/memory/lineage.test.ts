import { join } from "node:path";
import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { RELEASES_FOLDER, restored } from "../../support/backups.ts";
import { fork } from "../../support/forks.ts";
import {
  brief,
  finished,
  forget,
  held,
  holding,
  left,
  memoriesOf,
  playing,
  recalled,
  remember,
} from "../../support/memory.ts";
import { asks } from "../../support/scripted-model.ts";
import { fired } from "../../support/triggers.ts";

async function dryRun(api, id) {
  const { forgetDryRun } = await api.query(`{ forgetDryRun(id: "${id}") { totalCount nodes { text } } }`);
  expect(forgetDryRun.totalCount).toBe(forgetDryRun.nodes.length);
  return forgetDryRun.nodes.map(brief).sort();
}

async function correct(api, id, text, key = null) {
  const mutation =
    "mutation ($id: ID!, $text: String!, $key: String) { correctMemory(id: $id, text: $text, idempotencyKey: $key) { id version key importance } }";
  return (await api.query(mutation, { id, text, key })).correctMemory;
}

test("forgetting takes the episodes of tasks that were shown the fact, in whatever words, and none that only share a word", async () => {
  const { model, promptsOf } = playing({
    "What should I avoid?": ["Groundnuts."],
    "Note my shoes": [
      asks(
        ["remember", { kind: "fact", text: "Wears size 9." }],
        ["remember", { kind: "fact", text: "fay is allergic to peanuts" }],
        ["remember", { kind: "episode", text: "Bought shoes, and no groundnuts." }],
      ),
    ],
  });
  const api = await launch({ model, agent: { memory: true } });
  await finished(api, { goal: "Ask if Fay is allergic to peanuts." });
  await finished(api, { goal: "Fay is allergic to peanuts.", subject: "customer-2" });
  const [fact] = await remember(api, "Fay is allergic to peanuts.");
  await finished(api, { goal: "What should I avoid?" });
  await finished(api, { goal: "Note my shoes." });

  const before = await held(api);
  const doomed = await dryRun(api, fact.id);
  await api.query("mutation { rebuild { events } }");
  expect([await dryRun(api, fact.id), await held(api)]).toEqual([doomed, before]);
  await forget(api, fact.id);
  const kept = ["Ask if Fay is allergic to peanuts.", "Wears size 9."];
  expect([await held(api), [...kept, ...doomed].sort()]).toEqual([kept, before]);
  expect([await dryRun(api, fact.id), await held(api, { subject: "customer-2" })]).toEqual([
    [],
    ["Fay is allergic to peanuts."],
  ]);
  await finished(api, { goal: "Again, what should I avoid?" });
  expect(promptsOf("Again").join()).not.toMatch(/groundnuts/i);

  const [procedure] = await remember(api, { kind: "PROCEDURE", subject: null, text: "For a refund, ring first." });
  await finished(api, { goal: "A refund, please." });
  expect([promptsOf("A refund").join(), await dryRun(api, procedure.id)]).toEqual([
    expect.stringContaining("ring first"),
    ["For a refund, ring first."],
  ]);
});

test("forgetting follows a fact through the recall tool, children, parents, later forks and episodes that others were shown", async () => {
  const search = (query) => asks(["recall", { query }]);
  const delegate = (agent, goal) => asks(["delegate", { agent, goal }]);
  const { model } = playing({
    Parent: [delegate("helper", "Early child"), search("diabetes"), delegate("helper", "Late child"), "Sugar."],
    Supervisor: [delegate("agent", "Searching child")],
    "Searching child": [search("diabetes")],
    Reader: [search("sugar")],
  });
  const memory = { tokens: 0 };
  const api = await launch({
    model,
    agent: { memory, delegates: ["helper"] },
    agents: {
      helper: { instructions: "Help.", memory },
      boss: { instructions: "Lead.", memory, delegates: ["agent"] },
    },
  });
  const [fact] = await remember(api, "Has diabetes.");
  const parent = await finished(api, { goal: "Parent" });
  const boss = await finished(api, { goal: "Supervisor", agent: "boss" });
  await finished(api, { goal: "Reader" });
  await finished(api, { goal: "Bystander" });
  const lastRequest = (await api.eventTypes(parent.id)).lastIndexOf("ModelRequested");
  await left(api, await fork(api, parent.id, { tools: "LIVE", atRevision: lastRequest - 1 }));
  const early = await fork(api, parent.id, { tools: "LIVE", atRevision: 0, message: "Early fork" });
  await left(api, early);
  for (const { id } of [...(await api.children(parent.id)), ...(await api.children(boss.id))]) await left(api, id);

  expect(await dryRun(api, fact.id)).toEqual([
    "Has diabetes.",
    "Late child",
    "Parent",
    "Parent",
    "Reader",
    "Searching child",
    "Supervisor",
  ]);
  await forget(api, fact.id);
  expect([await held(api), await held(api, { agent: "helper" }), await held(api, { agent: "boss" })]).toEqual([
    ["Bystander", "Early fork"],
    ["Early child"],
    [],
  ]);
});

test("an open task loses a forgotten fact at its next step and stores no episode, and a trigger's next run is not told it", async () => {
  const { entered, release, hold } = holding();
  const wait = { effect: "read", run: hold };
  const { model, promptsOf } = playing({
    Long: [asks("wait"), asks(["remember", { kind: "episode", text: "Spoke of insulin." }]), "Take your insulin."],
    Daily: [({ messages }) => (messages[1].content.includes("diabetes") ? "Mind the sugar." : "All is well.")],
  });
  const triggers = { daily: { agent: "agent", goal: "Daily", subject: "customer-1", cron: "@yearly" } };
  const api = await launch({ model, tools: { wait }, agent: { memory: true }, triggers });
  const fire = async () => left(api, await fired(api, "daily"));
  const [fact] = await remember(api, "Has diabetes.");
  await fire();
  const id = await api.start({ subject: "customer-1", goal: "Long" });
  await entered;
  await forget(api, fact.id);
  release("Waited.");
  await left(api, id);
  expect(promptsOf("Long").map((text) => text.includes("diabetes"))).toEqual([true, false, false]);
  expect(await held(api)).toEqual([]);
  await fire();
  await fire();
  expect(promptsOf("Daily").map((text) => /diabetes|sugar|previous run gave/.exec(text)?.[0])).toEqual([
    "diabetes",
    undefined,
    "previous run gave",
  ]);
});

test("memories that the first release stored have their lineage too", async () => {
  const stores = await restored(join(RELEASES_FOLDER, "0.1.0/1.backup"));
  const api = await launch({ model: playing({}).model }, stores, { roles: ["api", "projector"] });
  await expect.poll(() => held(api)).toEqual(["Do the work.", "Likes rum.", "Likes tea."]);
  const tea = (await memoriesOf(api, { history: true })).find(({ text }) => text === "Likes tea.");
  await forget(api, tea.id);
  expect(await held(api)).toEqual(["Likes rum."]);
});

test("what a model drew from a forgotten episode goes with it, and what it drew from another stays", async () => {
  const answer = (...memories) => [JSON.stringify({ memories })];
  const { model } = playing({
    "List the lasting": answer(
      { kind: "fact", key: "health", text: "Sees a cardiologist.", item: 1 },
      { kind: "fact", key: "travel", text: "Goes by rail.", item: 2 },
      { kind: "fact", key: "mood", text: "Is often away." },
    ),
    "Write one": answer({ kind: "episode", text: "A clinic." }, { kind: "episode", text: "A journey." }),
  });
  const agent = { memory: { episodes: false, consolidate: { useModel: true, archiveAfter: "1ms" } } };
  const api = await launch({ model, agent }, undefined, { roles: ["api", "worker", "projector"] });
  const [clinic] = await remember(api, [
    { kind: "EPISODE", text: "Went to the heart clinic.", occurredAt: "2020-01-01T00:00:00Z" },
    { kind: "EPISODE", text: "Train to Lyon." },
    { key: "health", text: "Is tall.", occurredAt: "2010-01-01T00:00:00Z" },
  ]);
  await held(api);
  const { tasks } = (await api.query('mutation { consolidateMemory(agent: "agent") { tasks } }')).consolidateMemory;
  expect(tasks).toHaveLength(2);
  for (const id of tasks) await left(api, id);
  const rail = (await memoriesOf(api)).find(({ key }) => key === "travel");
  expect(await dryRun(api, rail.id)).toEqual([
    "A clinic.",
    "A journey.",
    "Goes by rail.",
    "Is often away.",
    "Train to Lyon.",
  ]);
  await forget(api, clinic.id);
  expect(await held(api)).toEqual(["Goes by rail.", "Is tall.", "Train to Lyon."]);
});

test("a forgotten fact is not extracted again from the messages that stated it", async () => {
  const { entered, release, hold } = holding();
  const extracted = JSON.stringify({ memories: [{ kind: "fact", key: "illness", text: "Is diabetic." }] });
  const { model, promptsOf } = playing({
    "I have": [asks(["remember", { kind: "fact", text: "Has diabetes." }])],
    "Forget that": [(request) => asks(["forget", { id: /[\da-f]{32}\.0/.exec(request.messages[1].content)[0] }])],
    "List the lasting": [hold],
  });
  const api = await launch({ model, agent: { memory: { extract: true, episodes: false } } });
  const extractionOf = async (goal) => {
    const id = await api.start({ subject: "customer-1", goal });
    await expect.poll(() => api.eventTypes(id)).toContain("ExtractionStarted");
    return (await api.events(id)).find(({ type }) => type === "ExtractionStarted").data.task;
  };
  const helper = await extractionOf("I have diabetes.");
  await entered;
  await extractionOf("Forget that I have diabetes.");
  release(extracted);
  await left(api, helper);
  expect([await held(api), promptsOf("List the lasting").length]).toEqual([[], 1]);
});

test("after a correction only the new fact reaches a prompt, and every episode that it does not concern is still there", async () => {
  const { model, promptsOf } = playing({
    "I live in Berlin": [asks(["remember", { kind: "fact", key: "home", text: "Lives in Berlin, near the station." }])],
    "Where do I live?": ["In the German capital."],
    "Suggest a museum": ["The Pergamon, in Berlin."],
    "Book a flight": ["Booked LH123."],
  });
  const api = await launch({ model, agent: { memory: true } });
  const run = (goal) => finished(api, { goal });
  await run("Refund invoice 7741 from Globex.");
  await run("I live in Berlin.");
  const [, email] = await remember(api, [{ key: "employer", text: "Works at Globex." }, "Prefers email."]);
  for (const goal of ["Where do I live?", "Suggest a museum.", "Book a flight.", "Pay invoice 9 from Globex by email."])
    await run(goal);
  const before = await held(api);
  await remember(api, [
    { key: "home", text: "Lives in Munich." },
    { key: "employer", text: "Works at Initech." },
  ]);
  await correct(api, email.id, "Prefers letters.");
  expect(await held(api)).toEqual([...before, "Lives in Munich.", "Prefers letters.", "Works at Initech."].sort());

  const search =
    '{ recall(input: { agent: "agent", subject: "customer-1", query: "invoice" }) { overtaken memory { text } } }';
  const { recall } = await api.query(search);
  expect(recall.map(({ memory, overtaken }) => [brief(memory), overtaken]).sort()).toEqual([
    ["Pay invoice 9 from Globex by email.", true],
    ["Refund invoice 7741 from Globex.", false],
  ]);
  expect((await recalled(api, "live")).join()).not.toContain("Berlin");

  await run("Tell me where I live, and about the museum, the flight and the invoice.");
  expect(
    promptsOf("Tell me")
      .join()
      .match(/Munich|Berlin|capital|LH123|7741|Prefers \w+/g)
      .sort(),
  ).toEqual(["7741", "LH123", "Munich", "Prefers letters"]);
});

test("correcting or forgetting from a version that is out of date is a conflict, and changes nothing", async () => {
  const { model, promptsOf } = playing({ Drop: [() => asks(["forget", { id: first.id }])] });
  const api = await launch({ model, agent: { memory: { episodes: false } } });
  const forgetAt = async (id, version) =>
    (await api.query(`mutation { forget(id: "${id}", expectedVersion: ${version}) }`)).forget;
  const [first] = await remember(api, { key: "city", text: "Paris", importance: 0.9 });
  const second = await correct(api, first.id, "Rome", "once");
  expect([second, await correct(api, first.id, "Rome", "once")]).toMatchObject([
    { version: 1, key: "city", importance: 0.9 },
    second,
  ]);
  const moved = refusal("CONFLICT", second.id);
  await expect(correct(api, first.id, "Oslo")).rejects.toMatchObject(moved);
  await expect(remember(api, { key: "city", text: "Oslo", expectedVersion: 0 })).rejects.toMatchObject(moved);
  await expect(forgetAt(first.id, 0)).rejects.toMatchObject(moved);
  await expect(remember(api, { text: "Oslo", expectedVersion: 0 })).rejects.toMatchObject(refusal("BAD_USER_INPUT"));
  await api.until(await api.start({ subject: "customer-1", goal: "Drop" }), "COMPLETED");
  expect([promptsOf("Drop")[1], await held(api)]).toEqual([expect.stringContaining("at version 1"), ["Paris", "Rome"]]);

  const race = await Promise.allSettled(["Bern", "Riga"].map((city) => correct(api, second.id, city)));
  expect(race.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  const { id, version } = race.find(({ value }) => value).value;
  expect(await forgetAt(id, version)).toBe(true);
  const gone = refusal("CONFLICT", "forgotten");
  await expect(correct(api, id, "Oslo")).rejects.toMatchObject(gone);
  await expect(remember(api, { key: "city", text: "Oslo", expectedVersion: version })).rejects.toMatchObject(gone);
  await expect(forgetAt(id, version)).rejects.toMatchObject(gone);
  expect(await held(api)).toEqual([]);
});
