import { expect, test } from "vitest";
import { migrateLog } from "../../../src/app.ts";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { launch } from "../../support/app.ts";
import { command, serveHere } from "../../support/command.ts";
import { withEmptyDatabase } from "../../support/data-folders.ts";
import { perdureExits } from "../../support/process.ts";
import { eventStoreVariables, postgresStores, scratchDatabase, scratchFolder } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { shopFolder } from "../../support/shop.ts";
import { sql } from "../../support/sql.ts";
import { openLog, rawEvent } from "../../support/storage.ts";

const LISTS = "{ tasks { nodes { id goal subject status stateBar } } toolCalls { nodes { id status result } } }";
const parts = {
  model: scripted(asks("fetch"), asks("pay"), "Done."),
  tools: {
    fetch: { effect: "read", run: () => "\0\ud83d".padEnd(700_000, "x") },
    pay: { approval: true, run: () => "paid" },
  },
};

/** A stopped deployment on Postgres with tasks that wait for approval, and the variables of an empty event store. */
async function grown() {
  const api = await launch(parts, await postgresStores());
  const ids = await Promise.all([api.start({ subject: "customer-1" }), api.start()]);
  for (const id of ids) await api.until(id, "APPROVAL");
  const before = { lists: await api.query(LISTS), events: await api.events(ids[0]) };
  const { endCursor } = (await api.query("{ tasks { pageInfo { endCursor } } }")).tasks.pageInfo;
  await api.app.stop();
  const next = { ...api.stores, ...eventStoreVariables() };
  const folder = new DataFolder(scratchFolder());
  const move = (more = {}) =>
    migrateLog({
      environment: { ...next, EVENTSTORE_URL: "" },
      folder,
      eventStoreUrl: next.EVENTSTORE_URL,
      onProgress() {},
      ...more,
    });
  return { ids, before, endCursor, old: api.stores, next, move };
}

test("a log moves to the event store and back with its hashes, and its tasks go on", async () => {
  const { ids, before, endCursor, old, next, move } = await grown();
  await expect(launch(parts, next)).rejects.toThrow(/belong to the log [\s\S]*perdure migrate-log/);
  const { events } = await move();
  await expect(launch(parts, old)).rejects.toThrow("belong to the log");

  // No scheduler, whose seals would add to the count.
  const moved = await launch(parts, next, { roles: ["api", "worker", "projector"] });
  expect({ lists: await moved.query(LISTS), events: await moved.events(ids[0]) }).toEqual(before);
  await expect(moved.query(`{ tasks(after: "${endCursor}") { totalCount } }`)).rejects.toThrow("another log");
  await moved.approve(`${ids[0]}.2.0`);
  await moved.until(ids[0], "COMPLETED");
  const later = await moved.events(ids[0]);
  await expect(move({ environment: next, eventStoreUrl: undefined })).rejects.toThrow("Stop every server");
  await moved.app.stop();
  await expect(move()).rejects.toThrow("not this log's");

  const added = later.length - before.events.length;
  expect(await move({ environment: next, eventStoreUrl: undefined })).toMatchObject({
    events: events + added,
    copied: added,
  });
  expect(await (await launch(parts, old)).events(ids[0])).toEqual(later);
});

test("a move that is cut off changes nothing for the source, and carries on when run again", async () => {
  const { before, old, next, move } = await grown();
  const cutOff = ({ events }) => {
    if (events === 20) throw new Error("cut off");
  };
  await expect(move({ onProgress: cutOff })).rejects.toThrow("cut off");
  await expect(launch(parts, next)).rejects.toThrow("belong to the log");
  await (await launch(parts, old)).app.stop();
  const { events, copied } = await move();
  expect(copied).toBeLessThan(events);
  expect(await (await launch(parts, next)).query(LISTS)).toEqual(before.lists);
});

test("a target with other events, a damaged source and a move to nowhere are refused", async () => {
  const { old, next, move } = await grown();
  await expect(move({ eventStoreUrl: undefined })).rejects.toThrow("is there already");
  await sql(
    old.DATABASE_URL,
    "update perdure_log.appends set content = 'x' || content where types like '%ModelReplied%'",
  );
  await expect(move()).rejects.toThrow(/damaged at perdure.task-.*revision 3/);
  await (await openLog(next)).store.append("perdure.task-other", -1, [rawEvent()]);
  await expect(move()).rejects.toThrow("Use an empty target");
});

test("a start against another log can leave the old one behind, when told to", async () => {
  const { next } = await grown();
  const api = await launch(parts, next, { resetReadModels: true });
  expect((await api.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(0);
});

test("the command takes a user from the embedded default to two servers, sealed tasks included", {
  timeout: 180_000,
}, async () => {
  const cwd = withEmptyDatabase(shopFolder());
  const embedded = await serveHere(cwd);
  const receipt = await embedded.api.upload("Paid in cash.");
  const id = await embedded.api.start({ agent: "refunds", subject: "customer-1", attachments: [receipt.id] });
  const call = await embedded.api.untilCall(id, "AWAITING_APPROVAL");
  // Seals are events too, numbered from 0, and none follows one that covers the whole log.
  const seals = (await embedded.api.query("mutation { sealLog { number } }")).sealLog.number + 1;
  await embedded.stop();

  const next = { ...eventStoreVariables(), DATABASE_URL: await scratchDatabase() };
  const args = ["migrate-log", "--to", next.EVENTSTORE_URL, "--database", next.DATABASE_URL];
  const moved = await perdureExits(args, { cwd, env: { EVENTSTORE_NAMESPACE: next.EVENTSTORE_NAMESPACE } });
  expect(moved).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      `^From Postgres at .* to EventStoreDB at .*\nVerified ${7 + seals} events.*\nStart Perdure with EVENTSTORE_URL`,
    ),
  });
  const { api } = await serveHere(cwd, next);
  await api.approve(call.id);
  expect(await api.until(id, "COMPLETED")).toMatchObject({ subject: "customer-1" });
  expect(await (await api.download(receipt.id)).text()).toBe("Paid in cash.");
});

test("a move from a source that is missing or empty is refused, and the password of a wrong target is not shown", async () => {
  const cwd = scratchFolder();
  const { EVENTSTORE_URL } = eventStoreVariables();
  const complaint = async (to, env = {}, run = command) =>
    (await run(["migrate-log", "--to", to], { cwd, env })).stderr;
  expect(await complaint(EVENTSTORE_URL)).toContain("no embedded database");
  expect(await complaint(EVENTSTORE_URL, await postgresStores())).toContain("nothing to move");
  expect(await complaint("postgres://user:hunter2@127.0.0.1/db", {}, perdureExits)).toMatch(
    /^(?!.*hunter2).*goes in --database/s,
  );
});
