import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { finished, forget, isHelping, memoriesOf, obedient, recall, recalled, remember } from "../../support/memory.ts";
import { completion, scripted, withoutState } from "../../support/scripted-model.ts";
import { simulated } from "../../support/triggers.ts";

test("the prompt gets the profile and a procedure that fits, within its budget, and follows a change in mid-conversation", async () => {
  const model = scripted("Yes.");
  const api = await launch({ model, agent: { memory: { tokens: 300 } } }, undefined, { roles: ["api", "projector"] });
  await remember(api, [
    ...times(30, (n) => ({ text: `Trifle number ${n}.`, importance: 0.1 })),
    { kind: "PREFERENCE", key: "language", text: "Wants French.", importance: 0.9 },
    { kind: "PROCEDURE", subject: null, key: "refunds", text: "For a refund, ring first." },
    { kind: "PROCEDURE", subject: null, key: "refunds", text: "For a refund, check the order." },
    { kind: "PROCEDURE", subject: null, text: "For shipping, weigh it." },
    { subject: null, text: "A refund fact about nobody." },
  ]);
  const id = await api.start({ subject: "customer-1", goal: "A refund, please.", conversation: true });
  await api.send(id, "An early word.");
  await launch({ model, agent: { memory: { tokens: 300 } } }, api.stores, { roles: ["worker"] });
  await api.until(id, "INPUT");
  await remember(api, { kind: "PREFERENCE", key: "language", text: "Wants Dutch.", importance: 0.9 });
  await api.send(id, "And now?");
  await expect.poll(() => model.requests.length).toBe(2);
  const [first, second] = model.requests.map(({ messages }) => withoutState(messages[1].content));
  expect(/<perdure:event_data>\n(.*)/.exec(first)[1].length).toBeLessThanOrEqual(900);
  expect(first.match(/French|Dutch|ring|check the order|weigh|nobody|early/g)).toEqual([
    "French",
    "check the order",
    "early",
  ]);
  expect(second.match(/French|Dutch|early/g)).toEqual(["Dutch", "early"]);
});

test("what is extracted from one task is in the prompt of the subject's next", async () => {
  const extracted = JSON.stringify({ memories: [{ kind: "preference", text: "Likes oolong", key: "tea" }] });
  const model = scripted((request) => (isHelping(request) ? extracted : "Noted."));
  const api = await launch({ model, agent: { memory: { extract: true, episodes: false } } });
  await api.until(await api.start({ subject: "customer-1", goal: "I like oolong." }), "COMPLETED");
  await expect.poll(() => memoriesOf(api)).toHaveLength(1);
  await api.until(await api.start({ subject: "customer-1", goal: "What do I drink?" }), "COMPLETED");
  expect(JSON.stringify(model.requests.findLast((request) => !isHelping(request)))).toContain("Likes oolong");
});

test("a supervisor and its delegate share a space and not the rest, and tools reach no other subject", async () => {
  const agents = { worker: { instructions: "Work.", memory: { episodes: true } } };
  const api = await launch({
    model: obedient(),
    agent: { memory: true },
    agents,
    memory: { spaces: { team: { read: ["worker"], write: ["agent"] } } },
  });
  const tell = async (input, ...calls) =>
    JSON.parse((await finished(api, { ...input, goal: JSON.stringify(calls) })).reply);
  const note = (text, space = undefined) => ["remember", { kind: "fact", text, space }];
  const [shared] = await tell({}, note("Plan shared.", "team"), note("Plan private."), note("Plan private!"));
  const search = ["recall", { query: "plan", kind: "fact" }];
  const drop = ["forget", JSON.parse(shared)];
  const [found, ...refused] = await tell({ agent: "worker" }, search, note("Mine.", "team"), drop);
  expect(JSON.parse(found)).toMatchObject([{ text: "Plan shared." }]);
  expect(refused).toEqual([
    expect.stringContaining("may write to these spaces only"),
    expect.stringContaining("There is no memory"),
  ]);
  expect(await tell({ subject: "customer-2" }, search, drop)).toEqual([
    "[]",
    expect.stringContaining("There is no memory"),
  ]);
  expect(await tell({}, drop)).toEqual(["Forgotten."]);
  expect(await memoriesOf(api, { kind: ["FACT"] })).toHaveLength(1);
});

test("consolidation runs on its schedule: it expires, merges, raises, draws facts and compresses, and the audit lists the rest", async () => {
  const complete = async (request) => {
    if (!isHelping(request)) return completion("Done.");
    const isSummary = request.messages[1].content.startsWith("Write one");
    const isTrip = request.messages[1].content.includes("Lyon");
    const memories = isSummary
      ? [{ kind: "episode", text: "Two journeys." }]
      : isTrip
        ? [{ kind: "preference", key: "travel", text: "Goes by rail.", item: 1 }]
        : [];
    return completion(JSON.stringify({ memories }));
  };
  const agent = { memory: { episodes: false, consolidate: { useModel: true, archiveAfter: "30d" } } };
  const api = await simulated({ model: { complete }, agent }, "2031-01-01T00:00:00Z");
  const [lyon] = await remember(api, [
    { kind: "EPISODE", text: "Train to Lyon." },
    { kind: "EPISODE", text: "Train to Turin." },
    { kind: "EPISODE", text: "Printer jammed." },
    { text: "Has a cat.", occurredAt: "2030-01-01T00:00:00Z" },
    { text: "has a CAT", importance: 0.7 },
    { text: "Is on holiday.", expiresAt: "2031-01-01T01:00:00Z" },
  ]);
  const last = async () => (await api.query('{ consolidation(agent: "agent") { tally } }')).consolidation.tally;
  await api.after("2h");
  expect(Object.values(await last())).toEqual(times(6, () => 0));
  await api.after("2h").then(api.settled);
  expect(await last()).toMatchObject({ expired: 1, merged: 1, studied: 3 });
  await expect
    .poll(() => recall(api, "rail"))
    .toMatchObject([{ source: { stream: `perdure.memory-${lyon.id.slice(0, 32)}` } }]);

  await api.after("20d");
  for (let n = 0; n < 10; n++)
    await api.until(await api.start({ subject: "customer-1", goal: "The printer?" }), "COMPLETED");
  const audit = async (finding) => (await memoriesOf(api, {}, finding)).map(({ text }) => text).sort();
  expect([await audit("NEVER_RECALLED"), await audit("OVER_RECALLED"), await audit("STALE")]).toEqual([
    ["Train to Lyon.", "Train to Turin."],
    ["Printer jammed."],
    ["Has a cat."],
  ]);
  await api.after("20d").then(api.settled);
  const standing = async () =>
    (await memoriesOf(api, { history: true }))
      .map(({ text, archivedAs, importance }) => `${text} ${archivedAs ?? importance}`)
      .sort();
  await expect
    .poll(standing)
    .toEqual([
      "Goes by rail. 0.6",
      "Has a cat. 0.8",
      "Is on holiday. expired",
      "Printer jammed. 0.6",
      "Train to Lyon. compressed",
      "Train to Turin. compressed",
      "Two journeys. 0.5",
      "has a CAT merged",
    ]);
});

test("a conversation's episode neither outlives a correction nor brings back what was forgotten, and a correction hides no fact", async () => {
  const model = scripted("Noted.");
  const api = await launch({ model, agent: { memory: true } });
  const converse = async (goal, meanwhile) => {
    const id = await api.start({ subject: "customer-1", goal, conversation: true });
    await api.until(id, "INPUT").then(meanwhile);
    await api.close(id);
    await expect.poll(() => api.eventTypes(id)).toContain("MemoriesLeft");
  };
  await remember(api, [
    { key: "snack", text: "Snacks on peanuts." },
    "Her son is allergic to peanuts.",
    "㍿".repeat(16_000),
  ]);
  await converse("I snack on peanuts.", () => remember(api, { key: "snack", text: "Snacks on crisps." }));
  const [ill] = await remember(api, ["Has diabetes.", "has diabetes"]);
  await api.query('mutation { consolidateMemory(agent: "agent") { tally } }');
  await converse("I have diabetes.", () => forget(api, ill.id));
  await finished(api, { goal: "What do I snack on?" });
  expect(
    JSON.stringify(model.requests.at(-1))
      .match(/[\w ]+(peanuts|crisps|diabetes)/g)
      .sort(),
  ).toEqual(["Her son is allergic to peanuts", "Snacks on crisps"]);
  expect(await recalled(api, "diabetes", { history: true })).toEqual([]);
  await remember(api, { subject: null, text: "About nobody." });
  expect(await memoriesOf(api, { subject: "never seen" })).toEqual([]);
});
