import { readdirSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { createProgram } from "../../../src/cli/program.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { dumpOf, erase, eraseTask, eventsWhere, sealLog, verifyLog } from "../../support/audit.ts";
import { command } from "../../support/command.ts";
import { damagedStreams, EDITS, editableStores } from "../../support/damage.ts";
import { held, left, memoriesOf, playing, remember } from "../../support/memory.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { deliver, runsOf, SECRET, simulated } from "../../support/triggers.ts";

const MARK = /zebrafish/i;
const NO_SUBJECT = { subject: null };
const fork = async (api, taskId) =>
  (await api.query(`mutation { forkTask(input: { taskId: "${taskId}", atRevision: 0 }) { id } }`)).forkTask.id;

test("a task with no subject is erased with all that came from it, and other tasks keep theirs", async () => {
  const work = (word) => [
    asks(
      ["write_file", { path: `${word}.txt`, text: word }],
      ["remember", { kind: "fact", key: word, text: `Likes ${word}.` }],
      ["add_follow_up", { text: word, due: "2d" }],
      ["delegate", { agent: "agent", goal: `Child of ${word}` }],
    ),
    asks(["ask_person", { question: word }]),
  ];
  const { model } = playing({ Zebrafish: work("zebrafish"), Goldfish: work("goldfish") });
  const tools = ["write_file", "add_follow_up", "ask_person"];
  const api = await launch({ model, agent: { tools, delegates: ["agent"], memory: true } });
  const kept = await api.start({ goal: "Goldfish" });
  await api.until(kept, "INPUT");
  const id = await api.start({ goal: "Zebrafish", idempotencyKey: "once" });
  await api.until(id, "INPUT");
  const [[child], forked] = [await api.children(id), await fork(api, id)];
  await left(api, child.id);

  for (const other of [child.id, forked])
    await expect(eraseTask(api, other)).rejects.toMatchObject(refusal("CONFLICT", `comes from task ${id}`));
  const receipt = await eraseTask(api, id);
  expect(receipt).toMatchObject({ completedAt: expect.any(String), tasks: 3, memories: 2 });
  expect(await eraseTask(api, id)).toEqual(receipt);

  expect(await dumpOf(api.stores)).not.toMatch(MARK);
  expect(readdirSync(api.folder.path, { recursive: true }).join()).not.toMatch(MARK);
  expect(await eventsWhere(api, { text: "zebrafish" })).toEqual([]);
  for (const each of [id, child.id, forked]) expect((await api.task(each)).goal).toBeNull();
  const { tasks, followUps } = await api.query(
    "{ tasks { nodes { id stateBar } } followUps { nodes { text status } } }",
  );
  expect(tasks.nodes.find((task) => task.id === id).stateBar).toMatch(/^Status: Cancelled/);
  expect(followUps.nodes).toEqual([
    { text: "goldfish", status: "OPEN" },
    { text: null, status: "CANCELLED" },
  ]);
  expect(await held(api, NO_SUBJECT)).toEqual(["Child of goldfish", "Likes goldfish."]);
  await expect(fork(api, id)).rejects.toMatchObject(refusal("CONFLICT", "The task has been erased."));
  await expect(api.start({ goal: "Zebrafish", idempotencyKey: "once" })).rejects.toMatchObject(
    refusal("CONFLICT", "has been erased"),
  );
  await api.send(kept, "Go on.");
  expect(await api.until(kept, "COMPLETED")).toMatchObject({ goal: "Goldfish" });
  await sealLog(api);
  expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true, problems: [] });
});

test("the deliveries that a task was given go with it, and so does a run that its end fired", async () => {
  const hook = (webhook, more) => ({
    agent: "agent",
    goal: "Handle it.",
    webhook: { secret: SECRET, ...webhook },
    ...more,
  });
  const api = await launch({
    model: scripted(({ messages }) => `Saw ${/\w+fish/.exec(messages[1].content)}.`, "Noted."),
    agents: { reporter: { instructions: "Report." } },
    triggers: {
      chat: hook({ threadFrom: "thread" }),
      batch: hook({}, { batch: { count: 2, window: "1h" } }),
      report: { agent: "reporter", goal: "Report on it.", after: { agent: "agent" }, continuity: false },
    },
  });
  const { taskId: chat } = await deliver(api, "chat", "1", { thread: "a", text: "zebrafish" });
  await api.until(chat, "INPUT");
  await deliver(api, "chat", "2", { thread: "a", text: "More on the zebrafish." });
  const { taskId: other } = await deliver(api, "chat", "3", { thread: "b", text: "goldfish" });
  for (const key of ["4", "5"]) await deliver(api, "batch", key, { text: `zebrafish ${key}` });
  await expect.poll(() => runsOf(api, "report")).toMatchObject([{ status: "COMPLETED" }]);
  const [batch] = await runsOf(api, "batch");

  expect(await Promise.all([chat, batch.id].map((id) => eraseTask(api, id)))).toMatchObject([
    { tasks: 1 },
    { tasks: 2 },
  ]);
  expect(await dumpOf(api.stores)).not.toMatch(MARK);
  expect(await eventsWhere(api, { text: "goldfish", type: ["DeliveryReceived"] })).toHaveLength(1);
  expect((await api.until(other, "INPUT")).reply).toBe("Saw goldfish.");
});

test("what a model drew from a task's episode goes with the task, and so does that model's work", async () => {
  const noting = ({ messages }) =>
    messages[1].content.includes("Item 1")
      ? JSON.stringify({ memories: [{ kind: "fact", text: "Keeps zebrafish.", item: 1 }] })
      : "Done.";
  const memory = { consolidate: { useModel: true } };
  const api = await simulated({ model: scripted(noting), agent: { memory } }, "2031-01-01T00:00:00Z");
  const id = await api.start({ goal: "Feed the zebrafish." });
  await left(api, id);
  await api.query('mutation { consolidateMemory(agent: "agent") { __typename } }');
  await expect.poll(() => held(api, NO_SUBJECT)).toContain("Keeps zebrafish.");

  expect(await eraseTask(api, id)).toMatchObject({ tasks: 1, memories: 2 });
  expect(await dumpOf(api.stores)).not.toMatch(MARK);
});

test("a fact's corrections go with the task that stored it, and what a caller stored under its key stays", async () => {
  const noted = (key) => ["remember", { kind: "fact", key, text: `Likes ${key}.` }];
  const api = await launch({
    model: scripted(asks(noted("zebrafish"), noted("tea")), "Done."),
    agent: { memory: true },
  });
  const id = await api.start();
  await left(api, id);
  const correct = async (memory, text) =>
    (await api.query(`mutation { correctMemory(id: "${memory.id}", text: "${text}") { id } }`)).correctMemory;
  const fact = (await memoriesOf(api, NO_SUBJECT)).find(({ text }) => MARK.test(text));
  await correct(await correct(fact, "Loves zebrafish."), "Breeds zebrafish.");
  await remember(api, { ...NO_SUBJECT, key: "tea", text: "Drinks coffee." });

  await eraseTask(api, id);
  expect(await held(api, NO_SUBJECT)).toEqual(["Drinks coffee."]);
  expect(await dumpOf(api.stores)).not.toMatch(MARK);
});

test("the command erases a task, and refuses one that has a subject", async () => {
  const api = await launch({ model: scripted("Done.") });
  const [own, about] = [await api.start(), await api.start({ subject: "ana" })];
  const run = (...args) => command(["erase", ...args, "--url", api.url], { env: { PERDURE_TOKEN: "admin" } });
  const [erased, ...refused] = await Promise.all([
    run("--task", own, "--yes"),
    run("--task", about, "--yes"),
    run("ana", "--task", own, "--yes"),
    run("--task", about),
  ]);
  expect(erased).toMatchObject({ code: 0, stdout: expect.stringContaining("Tasks: 1.") });
  expect(refused.map(({ stderr }) => stderr)).toEqual(
    ["Erase the subject", "either a subject or --task", "needs --yes"].map((text) => expect.stringContaining(text)),
  );
  expect([(await api.task(own)).goal, (await api.task(about)).goal]).toEqual([null, "Do the work."]);
  await expect(eraseTask(api, "unknown")).rejects.toMatchObject(refusal("NOT_FOUND"));
});

test("an import that names its subject as `user` is erased with her, also its system message and its tools' texts", async () => {
  const api = await launch({ model: scripted("Done.") });
  const transcript = {
    user: "ana",
    messages: [
      { role: "system", content: "You serve Ana Zebrafish." },
      { role: "user", content: "Hello." },
      { role: "assistant", content: "Good day." },
    ],
    tools: [{ function: { name: "mail", description: "Writes to zebrafish@mail.example." } }],
  };
  const text = 'mutation ($all: [JSON!]!) { importTasks(agent: "old", transcripts: $all) { id subject } }';
  const [{ id, subject }] = (await api.query(text, { all: [transcript] })).importTasks;
  const { revision } = (await api.events(id)).find(({ type }) => type === "ModelRequested");
  expect([subject, (await api.request(id, revision)).tools[0].function]).toMatchObject([
    "ana",
    transcript.tools[0].function,
  ]);
  await erase(api, "ana");
  expect(await dumpOf(api.stores)).not.toMatch(MARK);
});

test("a task that is set aside as damaged is still the one to name, and is erased with its deliveries and memories", async () => {
  const { stores, edit } = await editableStores();
  const triggers = { chat: { agent: "agent", goal: "Chat.", webhook: { secret: SECRET, threadFrom: "thread" } } };
  const model = scripted(asks(["remember", { kind: "fact", text: "Keeps zebrafish." }]), "Noted.");
  const api = await launch({ model, agent: { memory: true }, triggers }, stores);
  const { taskId: id } = await deliver(api, "chat", "1", { thread: "a", text: "Hello." });
  await api.until(id, "INPUT");
  await deliver(api, "chat", "2", { thread: "a", text: "More on the zebrafish." });
  // An edit writes the whole stream again, and would drop what the task appends meanwhile.
  await api.waitFor(id, async () => expect(await api.messages(id)).toHaveLength(4));
  await api.until(id, "INPUT");
  const forked = await fork(api, id);
  await edit(taskStream(id), (await api.task(id)).revision - 1, EDITS.header);
  await verifyLog(api);
  expect(await damagedStreams(api)).toMatchObject([{ taskId: id }]);

  await expect(eraseTask(api, forked)).rejects.toMatchObject(refusal("CONFLICT", `comes from task ${id}`));
  expect(await eraseTask(api, id)).toMatchObject({ completedAt: expect.any(String), memories: 1 });
  expect(await eventsWhere(api, { text: "zebrafish" })).toEqual([]);
});

test("the command says that a task is erased, and does not speak of a subject that it never had", async () => {
  const { model } = playing({ Parent: [asks(["delegate", { agent: "agent", goal: "Help." }])] });
  const api = await launch({ model, agent: { delegates: ["agent"] } });
  const { id } = await api.until(await api.start({ goal: "Parent" }), "COMPLETED");
  await eraseTask(api, id);
  const [stdout, stderr] = [process.stdout, process.stderr].map((each) =>
    vi.spyOn(each, "write").mockReturnValue(true),
  );
  onTestFinished(() => void vi.restoreAllMocks());
  const printed = async (stream, ...words) => {
    stream.mockClear();
    const connection = ["--url", api.url, "--token", "admin"];
    await createProgram()
      .parseAsync([...words, ...connection], { from: "user" })
      .catch(() => {});
    return stream.mock.calls.join("");
  };
  expect(await printed(stdout, "tasks")).toMatch(new RegExp(`${id} .* \\(erased\\)\n`));
  expect(await printed(stdout, "show", id)).toMatch(/Children\n.* \(erased\)\n/);
  expect(await printed(stderr, "replay", "--agent", "agent")).toContain("Left out, since they have been erased: 2.");

  const file = api.folder.file("transcript.json");
  writeFileSync(file, '[{"role":"user","content":"Hello."},{"role":"assistant","content":"Good day."}]');
  await eraseTask(api, (await printed(stdout, "import", file)).trim());
  expect(await printed(stderr, "import", file)).toContain("was imported before and has been erased");
});
