import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { createProgram } from "../../../src/cli/program.ts";
import { SEALS_STREAM } from "../../../src/domain/audit/events.ts";
import { PerdureError } from "../../../src/domain/core/errors.ts";
import { DOMAIN } from "../../../src/domain/features.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { memoryStream } from "../../../src/domain/memory/events.ts";
import { triggerStream } from "../../../src/domain/triggers/streams.ts";
import { tasksProjection } from "../../../src/projections/tasks/projection.ts";
import { launch } from "../../support/app.ts";
import { sealLog, verifyLog } from "../../support/audit.ts";
import { damagedStreams, EDITS, editableStores, rebuild } from "../../support/damage.ts";
import { editable, finished, isReady, listed, setAside } from "../../support/damaged-app.ts";
import { removeFromTable } from "../../support/log-rows.ts";
import { recalled, remember } from "../../support/memory.ts";
import { onRealStore } from "../../support/real-store.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { storedEvents } from "../../support/storage.ts";

/** For what does not depend on the store, or needs SQL on the log. */
const onPostgres = test.runIf(inject("log") === "postgres");

test("a stream of any kind is set aside alone, whatever is wrong with it, and a rebuild brings it back once it is repaired", async () => {
  const trigger = { agent: "agent", goal: "Look.", cron: "0 0 1 1 *" };
  const { api, edit } = await editable({ triggers: { bad: trigger, good: trigger } });
  const triggers = async () =>
    (await api.query("{ triggers { nodes { name } } }")).triggers.nodes.map(({ name }) => name);
  const tasks = [];
  for (const subject of ["a", "b", "c", "d", "e"]) tasks.push(await finished(api, { subject }));
  const [lost] = await remember(api, ["The marker is red.", "The marker is long."]);
  expect(await triggers()).toEqual(["bad", "good"]);
  const { number: seal } = await sealLog(api);
  const last = async (id) => (await api.task(id)).revision;
  const damages = [
    [taskStream(tasks[0]), 0, EDITS.content],
    [taskStream(tasks[1]), 2, EDITS.rehashed({ prevHash: "another" })],
    [taskStream(tasks[2]), await last(tasks[2]), EDITS.rehashed({ type: undefined })],
    [triggerStream("bad"), 0, EDITS.header],
    [memoryStream(lost.id.split(".")[0]), 0, EDITS.content],
    [taskStream(tasks[3]), await last(tasks[3]), EDITS.rehashed({ at: "never" })],
    [SEALS_STREAM, seal, EDITS.header],
  ];
  const repairs = await Promise.all(damages.map((damage) => edit(...damage)));

  expect(await recalled(api, "marker")).toHaveLength(1);
  await rebuild(api);
  expect((await setAside(api)).sort()).toEqual(damages.map(([stream]) => stream).sort());
  const added = await finished(api);
  expect([await listed(api), await triggers(), await isReady(api)]).toEqual([[tasks[4], added], ["good"], true]);
  expect((await sealLog(api)).number).toBeGreaterThan(seal);

  for (const repair of repairs) await repair();
  expect(await rebuild(api)).toEqual({ damagedStreams: 0 });
  expect([await listed(api), await triggers()]).toEqual([
    [...tasks, added],
    ["bad", "good"],
  ]);
  expect(await recalled(api, "marker")).toHaveLength(2);
});

onPostgres(
  "a stored reply with 2^64 - 1 tokens, or a row that Postgres refuses, stops no read model and trips no cap",
  async () => {
    const { api } = await editable({ spend: { day: { tokens: 1e9 } } });
    const { log } = api.app.core;
    /** A copy of a task up to its reply, as a release that checked nothing would have stored it. */
    async function copyOf(id, copy, changeReply) {
      const events = await Promise.all((await storedEvents(log, taskStream(id))).map((it) => log.openTaskEvent(it)));
      const changed = events.map((event) => {
        if (event.type === "TaskStarted") return { ...event, data: { ...event.data, task: copy } };
        return event.type === "ModelReplied" ? { ...event, data: changeReply(event.data) } : event;
      });
      await log.append(
        DOMAIN.taskEvents,
        { stream: taskStream(copy), head: null, ownerRef: null, correlationId: copy },
        changed,
        30_000,
      );
    }
    const using = (inputTokens, outputTokens) => (data) => ({
      ...data,
      usage: { ...data.usage, inputTokens, outputTokens },
    });
    const first = await finished(api);
    await copyOf(first, "huge", using(2 ** 64 - 1, 1));
    await copyOf(first, "sound", using(1, 1));
    // With this index, Postgres refuses just the row that has 77 tokens.
    await sql(api.stores.DATABASE_URL, "create index on perdure_read.events ((1 / (tokens - 77)))");
    await copyOf(first, "refused", using(70, 7));

    const second = await finished(api);
    await expect.poll(() => listed(api)).toEqual([first, "sound", second]);
    expect(await damagedStreams(api)).toMatchObject([
      { taskId: "huge", problem: expect.stringContaining("usage") },
      { taskId: "refused", problem: 'the read model "events" cannot take the event (Postgres error 22012)' },
    ]);
    expect([await isReady(api), (await api.task("huge")).reply]).toEqual([true, "Done."]);
    expect((await verifyLog(api)).problems.map(({ stream }) => stream)).toEqual(["huge", "refused"].map(taskStream));
  },
);

onRealStore("a queued task that is damaged leaves the queue, and runs once it is repaired", async () => {
  const { stores, edit } = await editableStores();
  const parts = { model: scripted("Done.") };
  const api = await launch(parts, stores, { roles: ["api", "projector"] });
  const [damaged, sound] = [await api.start(), await api.start()];
  await listed(api);
  const repair = await edit(taskStream(damaged), 0, EDITS.header);
  await launch(parts, stores, { roles: ["worker"] });
  await api.until(sound, "COMPLETED");
  await expect.poll(() => setAside(api)).toEqual([taskStream(damaged)]);
  await expect.poll(() => sql(stores.DATABASE_URL, "table perdure_read.queue")).toEqual([]);
  await repair();
  await rebuild(api);
  await api.until(damaged, "COMPLETED");
});

onPostgres(
  "the command names damaged streams, says that a list leaves them out, and fails an export that is not whole",
  async () => {
    const { api, edit } = await editable();
    const [damaged, sound] = [await finished(api), await finished(api)];
    await listed(api);
    await edit(taskStream(damaged), 1, EDITS.header);
    const printed = { stdout: "", stderr: "" };
    for (const name of Object.keys(printed)) {
      const write = vi.spyOn(process[name], "write").mockImplementation((text) => {
        printed[name] += text;
        return true;
      });
      onTestFinished(() => write.mockRestore());
    }
    const perdure = (...words) =>
      createProgram().parseAsync([...words, "--url", api.url, "--token", "admin"], { from: "user" });

    // The export is the first to meet the damage, after its headers have been sent.
    const file = join(scratchFolder(), "events.csv");
    await expect(perdure("export", "events", "--csv", "--output", file)).rejects.toThrow(
      "1 damaged stream is left out",
    );
    expect(readFileSync(file, "utf8")).toContain(taskStream(sound));
    await perdure("tasks");
    expect(printed.stderr).toContain('1 damaged stream is left out of lists and exports. See "perdure damage".');
    expect([printed.stdout.includes(sound), printed.stdout.includes(damaged)]).toEqual([true, false]);
    await perdure("damage");
    expect(printed.stdout).toMatch(new RegExp(`${damaged} +1 +the event does not match its hash`));
  },
);

onPostgres("a missing event, a missing key and a fold that throws each cost one task, and its forks", async () => {
  const { api } = await editable();
  const run = (text, ...values) => sql(api.stores.DATABASE_URL, text, values);
  const [gapped, keyless, sound] = [await finished(api), await finished(api, { subject: "ana" }), await finished(api)];
  const { forkTask: fork } = await api.query(
    `mutation { forkTask(input: { taskId: "${gapped}", atRevision: 2 }) { id } }`,
  );
  await api.until(fork.id, "COMPLETED");
  const { log } = api.app.core;
  const unstarted = { type: "TaskResumed", data: {}, content: null, at: Date.now(), actor: { id: "someone" } };
  const target = { stream: taskStream("unstarted"), head: null, ownerRef: null, correlationId: null };
  await log.append(DOMAIN.taskEvents, target, [unstarted], 30_000);
  await removeFromTable(api.stores.DATABASE_URL, taskStream(gapped), ({ revision }) => revision === 1);
  await run("delete from perdure_keys.subjects where ref = $1", (await api.app.core.keyring.byName("ana")).ref);
  await api.app.stop();

  const restarted = await launch({ model: scripted("Done.") }, api.stores);
  await rebuild(restarted);
  const problems = (await damagedStreams(restarted)).map(({ taskId, problem }) => [taskId, problem]);
  expect(Object.fromEntries(problems)).toEqual({
    [gapped]: expect.stringMatching(/missing|does not follow/),
    [fork.id]: `it depends on ${taskStream(gapped)}, which is damaged`,
    [keyless]: expect.stringContaining("its key is missing"),
    unstarted: "the event cannot be applied",
  });
  expect(await listed(restarted)).toEqual([sound]);
});

onPostgres("an outage, a refused login or a projection that is itself broken sets no stream aside", async () => {
  const { api } = await editable();
  const ids = [await finished(api, { subject: "ana" }), await finished(api, { subject: "bo" })];
  const { log, keyring } = api.app.core;
  const outage = new PerdureError("UNAVAILABLE", "The store is away.");
  const faults = [
    [log, "readAll", outage],
    [keyring, "byRef", outage],
    [keyring, "byRef", Object.assign(new Error("password authentication failed"), { code: "28P01" })],
    [tasksProjection, "apply", new TypeError("A fault in the projection.")],
  ];
  for (const [part, method, error] of faults) {
    const fault = vi.spyOn(part, method).mockRejectedValue(error);
    onTestFinished(() => fault.mockRestore());
    await expect(api.app.core.readModelStore.rebuild()).rejects.toBe(error);
    fault.mockRestore();
  }
  expect([await rebuild(api), await listed(api)]).toEqual([{ damagedStreams: 0 }, ids]);
});
