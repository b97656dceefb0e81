import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch, TOKENS } from "../../support/app.ts";
import { gate } from "../../support/async.ts";
import { dumpOf, erase, eventsWhere, exported, sealLog, verifyLog } from "../../support/audit.ts";
import { forget, recall, recalled, remember } from "../../support/memory.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { loggedEvents } from "../../support/storage.ts";
import { simulated } from "../../support/triggers.ts";

const MARKER = /zebrafish/i;
const SUBJECT = "zebrafish@mail.example";

function parts(more = {}) {
  const model = scripted(
    ({ messages }) => {
      const [goal] = messages[1].content.split("\n");
      if (goal.startsWith("Child")) return `Did ${goal}`;
      return asks(
        ["refund", { order: "1182", note: goal }],
        ["write_file", { path: `${goal}.txt`, text: goal }],
        ["remember", { kind: "fact", key: goal, text: goal }],
        ["add_follow_up", { text: goal, due: "2d" }],
        ["update_plan", { phase: goal }],
        ["delegate", { agent: "agent", goal: `Child ${goal}` }],
      );
    },
    asks(["ask_person", { question: "More?" }]),
    "Done.",
  );
  const refund = {
    input: { type: "object" },
    approval: true,
    auditFields: ["order"],
    run: ({ note }) => `${note} `.repeat(30_000),
  };
  const tools = ["refund", "write_file", "add_follow_up", "update_plan", "ask_person"];
  const tokens = [...TOKENS, { token: "own", actor: SUBJECT, roles: ["user"], agents: ["agent"] }];
  const embedder = { model: "scripted", embed: (texts) => texts.map(({ length }) => [1, length]) };
  return {
    model,
    tools: { refund },
    agent: { tools, delegates: ["agent"], memory: true },
    auth: { tokens },
    memory: { embedder },
    ...more,
  };
}

async function busyTask(api, starter, input) {
  const id = await starter.start(input);
  await api.as("approver").approve((await api.untilCall(id, "AWAITING_APPROVAL")).id, { comment: input.goal });
  await api.until(id, "INPUT");
  return id;
}

const filesUnder = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => `${entry.name} ${readFileSync(join(entry.parentPath, entry.name))}`);

test("after an erasure no marker is left anywhere, the trail remains and verifies, and other subjects are whole", async () => {
  const api = await launch(parts());
  const reader = await launch(parts(), api.stores, { roles: ["api"] });
  const id = await busyTask(api, api.as("own"), { goal: "Zebrafish" });
  const kept = await busyTask(api, api, { goal: "Goldfish", subject: "customer-1" });
  await api
    .as("own")
    .pause(id)
    .catch(() => {});
  await recall(api, "zebrafish", { subject: SUBJECT });
  expect(
    JSON.stringify([await reader.task(id), await dumpOf(api.stores), filesUnder(api.folder.path)]).match(/zebrafish/gi)
      .length,
  ).toBeGreaterThan(3);
  const [{ row: keyRow }] = await sql(
    api.stores.DATABASE_URL,
    "select to_jsonb(s) as row from perdure_keys.subjects s where ref = (select subject_ref from perdure_read.tasks where id = $1)",
    [id],
  );

  await api.query(`mutation { placeLegalHold(subject: "${SUBJECT}", reason: "The zebrafish case") }`);
  await expect(erase(api, SUBJECT)).rejects.toMatchObject(refusal("CONFLICT", "legal hold"));
  await api.query(`mutation { releaseLegalHold(subject: "${SUBJECT}") }`);
  expect(await erase(api, SUBJECT)).toMatchObject({
    completedAt: expect.any(String),
    tasks: 2,
    memories: expect.toBeOneOf([2, 3]),
  });

  const everything = async () => {
    const log = (await loggedEvents(api.app.core.log)).map(({ header, content }) => `${header}${content}`);
    const views = [
      await reader.task(id),
      await reader.calls(id),
      await reader.events(id),
      await reader.state(id, 20),
      await reader.fields(id, "workspace { files { nodes { path } } }"),
    ];
    return JSON.stringify([
      await dumpOf(api.stores),
      log,
      filesUnder(api.folder.path),
      api.logged,
      views,
      await exported(api, { what: "events" }),
    ]);
  };
  expect(await everything()).not.toMatch(MARKER);
  expect(await eventsWhere(api, { text: "zebrafish" })).toEqual([]);
  expect(
    await sql(api.stores.DATABASE_URL, "select from perdure_ops.embeddings where key_id like $1", [`${keyRow.ref}%`]),
  ).toEqual([]);
  expect(await reader.task(id)).toMatchObject({ status: "CANCELLED", goal: null, subject: null });
  expect((await reader.calls(id))[0]).toMatchObject({
    arguments: null,
    auditFields: { order: "1182" },
    approvals: [{ actor: "approver", comment: null }],
  });
  await sealLog(api);
  expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true, problems: [] });

  await sql(
    api.stores.DATABASE_URL,
    "insert into perdure_keys.subjects select * from jsonb_populate_record(null::perdure_keys.subjects, $1)",
    [keyRow],
  );
  expect((await (await launch(parts(), api.stores, { roles: ["api"] })).task(id)).goal).toBeNull();
  await expect
    .poll(() => sql(api.stores.DATABASE_URL, "select from perdure_keys.subjects where ref = $1", [keyRow.ref]))
    .toEqual([]);
  await api.query("mutation { rebuild { events } }");
  expect(await everything()).not.toMatch(MARKER);
  await api.send(kept, "No.");
  expect(await api.until(kept, "COMPLETED")).toMatchObject({ goal: "Goldfish", subject: "customer-1" });
  expect(await recalled(api, "goldfish", { kind: ["FACT"] })).toEqual(["Goldfish"]);
  await expect(erase(api, SUBJECT)).rejects.toMatchObject(refusal("NOT_FOUND"));
});

test("retention erases idle subjects, and spares those that are held or have an open task", async () => {
  const api = await simulated({ model: scripted("Done."), audit: { retention: "30d" } }, "2031-01-01T00:00:00Z");
  const start = (subject) => api.start({ subject, conversation: subject === "open" });
  const ids = await Promise.all(["idle", "held", "open"].map(start));
  await api.query('mutation { placeLegalHold(subject: "held", reason: "") }').then(api.settled);
  await api.after("29d");
  await api.send(ids[2], "Still here.");
  ids.push(await start("recent"));
  await api.settled();
  for (const step of ["2d", "1s"]) await api.after(step);
  await expect
    .poll(() => Promise.all(ids.map(async (id) => (await api.task(id)).subject)))
    .toEqual([null, "held", "open", "recent"]);
});

test("a relay's refused command does not keep the subject's name", async () => {
  const api = await launch({ model: scripted("Done.") });
  const { id } = await api.until(await api.start({ subject: "zebrafish" }), "COMPLETED");
  await expect(api.as("relay", { "Perdure-On-Behalf-Of": "zebrafish" }).send(id, "Hello.")).rejects.toMatchObject(
    refusal("CONFLICT"),
  );
  await expect.poll(() => eventsWhere(api, { type: ["CommandRefused"] })).toHaveLength(1);
  expect(await dumpOf(api.stores)).not.toContain("zebrafish");
});

test("a hold outlasts a restart, and so does its release", async () => {
  const parts = { model: scripted("Done.") };
  const first = await launch(parts);
  for (const subject of ["held", "released"]) {
    await first.until(await first.start({ subject }), "COMPLETED");
    await first.query(`mutation { placeLegalHold(subject: "${subject}", reason: "A case.") }`);
  }
  await first.query('mutation { releaseLegalHold(subject: "released") }');
  await first.app.stop();

  const api = await launch(parts, first.stores);
  await expect(erase(api, "held")).rejects.toMatchObject(refusal("CONFLICT", "legal hold"));
  expect(await erase(api, "released")).toMatchObject({ tasks: 1 });
});

test("a hold keeps memories too, and a large one that is forgotten leaves the log exportable", async () => {
  const api = await launch({ model: scripted("Done."), agent: { memory: true }, limits: { noteBytes: 400_000 } });
  const [{ id }] = await remember(api, { text: "Large.", metadata: { filler: "a ".repeat(140_000) } });
  await api.query('mutation { placeLegalHold(subject: "customer-1", reason: "A case.") }');
  await expect(forget(api, id)).rejects.toMatchObject(refusal("CONFLICT", "legal hold"));
  await api.query('mutation { releaseLegalHold(subject: "customer-1") }');
  expect(await forget(api, id)).toBe(true);
  expect(await exported(api, { what: "events" })).toMatchObject({
    status: 200,
    text: expect.stringContaining("MemoryForgotten"),
  });
});

test("a worker that holds a task across its erasure brings none of its text back", async () => {
  const held = gate();
  const api = await launch({
    model: scripted(asks("book"), "Done."),
    tools: { book: { run: () => 1, compensate: () => held.opened } },
  });
  const { id } = await api.until(await api.start({ subject: "ana", goal: "Zebrafish." }), "COMPLETED");
  await api.compensate(id);
  await expect
    .poll(async () => (await api.eventTypes(id)).filter((type) => type === "ToolCallStarted"))
    .toHaveLength(2);
  await erase(api, "ana");
  held.open();
  await expect.poll(async () => (await api.eventTypes(id)).at(-1)).toBe("TaskReleased");
  const shown = await api.query(`{ task(id: "${id}") { stateBar } tasks { nodes { stateBar } } }`);
  expect([shown.tasks.nodes.length, JSON.stringify(shown)]).toEqual([1, expect.not.stringContaining("Zebrafish")]);
});
