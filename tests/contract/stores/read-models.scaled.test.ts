import fc from "fast-check";
import pLimit from "p-limit";
import { expect, onTestFinished, test } from "vitest";
import { PROJECTIONS } from "../../../src/app/features.ts";
import { DOMAIN } from "../../../src/domain/features.ts";
import { summarize } from "../../../src/domain/summary/task-summary.ts";
import { fold } from "../../../src/domain/task/task.ts";
import { undosAmong } from "../../../src/domain/task/undo.ts";
import { cleanJson, GROUPS, HINTS } from "../../../src/projections/engine/projection.ts";
import { Projector } from "../../../src/projections/engine/projector.ts";
import { ReadModels } from "../../../src/projections/engine/read-models.ts";
import { ReadModelStore } from "../../../src/projections/engine/store.ts";
import { listTasks } from "../../../src/projections/tasks/queries.ts";
import { listToolCalls } from "../../../src/projections/tool-calls/queries.ts";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { Feed } from "../../../src/runtime/log/feed.ts";
import { TaskRepository } from "../../../src/runtime/task/repository.ts";
import { Timeline } from "../../../src/runtime/task/timeline.ts";
import { moves, RandomTask, SEED } from "../../support/random-task.ts";
import { scaled } from "../../support/scale.ts";
import { openLog, readModelRows } from "../../support/storage.ts";

const TASKS = scaled({ small: 45, full: 150 });
const CATCH_UP_MS = 60_000;

function randomTask(played, index) {
  const simulation = new RandomTask({
    id: `task-${index}`,
    conversation: index % 2 === 0,
    goal: `goal \0 \ud83d ${index}`,
  });
  for (const move of played) simulation.play(move);
  return simulation;
}

test("under any order of commands and outcomes, live read models equal rebuilt ones, and both equal the streams", {
  timeout: 180_000,
}, async () => {
  // This blocks for seconds, so it comes before anything that has a deadline.
  const simulations = fc.sample(moves, { seed: SEED, numRuns: TASKS }).map(randomTask);
  const { log, store, database: sql, bus, stores } = await openLog();
  const tasks = new TaskRepository(log);
  const feeds = [];
  const feedOf = (selection) => feeds[feeds.push(new Feed(store, SYSTEM_CLOCK, selection)) - 1];
  onTestFinished(() => Promise.all(feeds.map((feed) => feed.stop())));
  const failures = [];
  let partitions = 1;
  const startProjector = async () => {
    const logger = { info() {}, warn: (fields) => failures.push(fields), error: (fields) => failures.push(fields) };
    const candidates = { stand: async (own) => [{ ...own, partitions }] };
    const deps = { id: "any", clock: SYSTEM_CLOCK, sql, bus, log, tasks, logger, candidates, projections: PROJECTIONS };
    const started = new Projector({ ...deps, feed: feedOf(), feedOf });
    started.start();
    onTestFinished(() => started.stop());
    return started;
  };
  // Two projectors that both believe they lead race for every batch, and one is replaced midway by one that remembers
  // nothing. Meanwhile the tables are split in three, and then in two.
  const [first] = [await startProjector(), await startProjector()];

  // All the tasks take turns, a few at a time, since an append that queues for too long counts as an outage.
  const inTurn = pLimit(10);
  const write = async ({ events }, index) => {
    for (let from = 0, head = null; from < events.length; ) {
      const upTo = from + 1 + ((from + index) % 4);
      const change = {
        task: events.slice(0, upTo).reduce((task, event) => fold(DOMAIN.features, task, event), undefined),
        events: events.slice(from, upTo),
      };
      head = (await inTurn(() => tasks.save(head, change, 5000))).at(-1);
      bus.publish(HINTS.awaited(Object.keys(GROUPS)[from % 4]), await log.head());
      if (index === 1) partitions = upTo < events.length / 2 ? 3 : 2;
      if (index === 0 && from === 0) await first.stop().then(startProjector);
      from = upTo;
    }
  };
  await Promise.all(simulations.map(write));

  const tables = new ReadModelStore({ clock: SYSTEM_CLOCK, sql, bus, log, tasks }, PROJECTIONS);
  const readModels = new ReadModels(tables, sql, tasks);
  for (const projection of PROJECTIONS) await readModels.reachHead(projection, CATCH_UP_MS);
  expect((await tables.status(Date.now())).filter(({ caughtUp }) => !caughtUp)).toEqual([]);
  const live = await readModelRows(stores);
  await tables.rebuild();
  expect(await readModelRows(stores)).toEqual(live);

  const itemsOf = async (listing) => (await listing.page("", 10_000)).map(({ item }) => item);
  const listedTasks = await itemsOf(await listTasks(readModels, {}, false));
  const listedCalls = await itemsOf(await listToolCalls(readModels, {}, false));
  expect(listedCalls.length).toBeGreaterThan((4 * TASKS) / 3);
  for (const { task } of simulations) {
    const { stateBar, error, ...plain } = summarize(task);
    const expected = { ...JSON.parse(cleanJson(plain)), stateBar, error, erased: task.lifecycle.erased };
    expect(listedTasks.find(({ id }) => id === task.id)).toEqual(expected);
    const fromStream = await new Timeline(log).calls(task, 0);
    const undos = undosAmong(fromStream);
    const marked = fromStream.map((call) => ({
      ...call,
      kind: "REAL",
      tenantRef: null,
      undoneBy: undos.get(call.id) ?? null,
    }));
    expect(marked).toMatchObject(listedCalls.filter(({ taskId }) => taskId === task.id));
  }
  expect(failures).toEqual([]);
});
