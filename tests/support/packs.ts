import fc from "fast-check";
import { expect } from "vitest";
import { ARCHIVE_STREAM, archiveEvents } from "../../src/domain/archive/events.ts";
import { launch } from "./app.ts";
import { times } from "./async.ts";
import { SEED } from "./random-task.ts";
import { postgresStores } from "./scratch.ts";
import { asks, repliesIn, scripted } from "./scripted-model.ts";
import { sql } from "./sql.ts";
import { loggedEvents } from "./storage.ts";
import { tenantTokens } from "./tenants.ts";

export const WORDS = ["heron", "otter", "lynx"];
export const AMOUNTS = [40, "40", 1e21, { nested: true }];

/** A goal is a word, and then the tools of each step, as in "otter lookup,book fail". */
function turn(request) {
  const [word, ...steps] = request.messages[1].content.split("\n")[0].split(" ");
  const step = repliesIn(request);
  const call = (tool, index) => [tool, { word, amount: AMOUNTS[(step + index) % AMOUNTS.length] }];
  return steps[step] ? asks(...steps[step].split(",").map(call)) : `Done, ${word}.`;
}

/** A server with two tenants and three partitions, whose log is in Postgres. */
export async function launchDesk() {
  const input = { type: "object" };
  const parts = {
    model: { ...scripted(turn), price: { input: 1000, output: 0 } },
    tools: {
      lookup: { input, effect: "read", run: ({ word }) => `Saw one ${word}.` },
      book: { input, auditFields: ["amount"], run: () => "Booked.", compensate: () => "Released." },
      fail: { input, effect: "read", retries: 0, run: () => Promise.reject(new Error("Broken.")) },
      refund: { input, approval: true, run: () => "Refunded." },
      confirm: { input, approval: { by: "subject" }, run: () => "Confirmed." },
      hang: { input, timeout: "20ms", run: () => new Promise(() => {}) },
    },
    auth: tenantTokens("acme", "globex"),
    projector: { partitions: 3 },
  };
  const api = await launch(parts, await postgresStores());
  const run = (text, values = undefined) => sql(api.stores.DATABASE_URL, text, values);
  await expect.poll(() => run("select from perdure_read.positions where partitions <> 3")).toEqual([]);
  return { api, run };
}

/** Runs that many tasks at once, of all tenants and of none, and gives their ids. */
export function runTasks(api, count, seed = SEED) {
  const step = fc.array(fc.constantFrom("lookup", "book", "fail"), { minLength: 1, maxLength: 2 });
  const task = fc.record({
    word: fc.constantFrom(...WORDS),
    steps: fc.array(step, { maxLength: 2 }),
    subject: fc.constantFrom("ana", "bob", undefined),
  });
  return Promise.all(
    fc.sample(task, { seed, numRuns: count }).map(async ({ word, steps, subject }, index) => {
      const staff = api.as(["admin", "acme-admin", "globex-admin"][index % 3]);
      return (await staff.until(await staff.start({ goal: [word, ...steps].join(" "), subject }), "COMPLETED")).id;
    }),
  );
}

/** A goal with more events, and more filters, than one pack holds. */
export const LONG_GOAL = `otter ${times(70, () => "lookup")}`.concat(` ${times(70, () => "lookup")}`);

async function record({ app: { core } }, type, data, content) {
  const head = (await core.log.last(ARCHIVE_STREAM)) ?? null;
  const target = { stream: ARCHIVE_STREAM, head, ownerRef: null, correlationId: null, plain: true };
  const event = { type, data, content, at: core.clock.now(), actor: { id: "perdure:archive" } };
  await core.log.append(archiveEvents, target, [event], 10_000);
}

/** Records that these streams have been archived, and leaves their events where they are. */
export async function recordArchived(api, streams, logId = api.app.core.log.id) {
  const events = (await loggedEvents(api.app.core.log)).filter(({ stream }) => streams.includes(stream));
  const [first, last] = [events[0].position, events.at(-1).position];
  const pieces = streams.map((name) => [name, 0, events.findLast(({ stream }) => stream === name).revision]);
  const counts = { streams: streams.length, events: events.length, bytes: 0 };
  const data = { segment: last, logId, kind: "tasks", digest: "", ...counts, first, last, lockedUntil: null };
  await record(api, "SegmentArchived", { ...data, newestAt: new Date().toISOString() }, { pieces });
}

/** Records that these streams are disposed of, waits for the read models, and deletes the streams from the log. */
export async function dispose(api, streams) {
  const { readModels, log } = api.app.core;
  const data = { segment: "", streams: streams.length, events: 0, newestAt: new Date().toISOString(), after: "1s" };
  await record(api, "SegmentDisposed", data, { streams });
  await Promise.all(readModels.projections.map((each) => readModels.reachHead(each)));
  await sql(api.stores.DATABASE_URL, "delete from perdure_log.appends where stream = any($1)", [streams]);
  log.shared.dropCaches();
}

/** What deep verification finds wrong with the read models. */
export async function differences({ app: { core } }) {
  await Promise.all(core.readModels.projections.map((each) => core.readModels.reachHead(each)));
  const problems = [];
  for await (const _events of core.readModelStore.compareWithLog(problems));
  return problems.map(({ message }) => message);
}
