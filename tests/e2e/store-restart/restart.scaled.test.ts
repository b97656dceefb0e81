import { expect, test, vi } from "vitest";
import { launch } from "../../support/app.ts";
import { gate, times } from "../../support/async.ts";
import { restartableEventServer } from "../../support/event-server.ts";
import { scaled } from "../../support/scale.ts";
import { scratchStores } from "../../support/scratch.ts";
import { asks, repliesIn, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { settledRows } from "../../support/storage.ts";

const { TASKS, CALLS } = scaled({ small: { TASKS: 4, CALLS: 6 }, full: { TASKS: 10, CALLS: 20 } });

test("tasks and a subscriber go on through a restart of the event store, and dropped read models come back the same", {
  timeout: 180_000,
}, async () => {
  const server = await restartableEventServer();
  const stores = { ...(await scratchStores()), EVENTSTORE_URL: server.url };
  const restarting = gate();
  // Each task gets as far as its middle call, whose outcome then meets the restart.
  const pay = vi.fn(({ n }) => (n === CALLS / 2 - 1 ? restarting.opened : "Paid."));
  const model = scripted((request) =>
    repliesIn(request) < CALLS ? asks(["pay", { n: repliesIn(request) }]) : "Done.",
  );
  const api = await launch({ model, tools: { pay: { input: { type: "object" }, run: pay } } }, stores);
  const ids = await Promise.all(times(TASKS, (n) => api.start({ subject: n % 2 ? `customer-${n}` : null })));
  const { seen, errors } = api.subscribe("subscription ($id: ID!) { taskEvents(taskId: $id) { revision } }", {
    id: ids[0],
  });
  await expect.poll(() => seen.length).toBeGreaterThan(10);
  await expect.poll(() => pay.mock.calls.length).toBe((TASKS * CALLS) / 2);

  await Promise.all([server.restart(), restarting.open()]);
  for (const id of ids) await api.until(id, "COMPLETED");
  const keys = pay.mock.calls.map(([, { idempotencyKey }]) => idempotencyKey);
  expect([keys.length, new Set(keys).size]).toEqual([TASKS * CALLS, TASKS * CALLS]);
  const { revision } = await api.task(ids[0]);
  await expect.poll(() => [seen.map((event) => event.revision), errors]).toEqual([times(revision + 1, (n) => n), []]);

  const before = await settledRows(api);
  await sql(stores.DATABASE_URL, "drop schema perdure_read cascade");
  expect(await settledRows(api)).toEqual(before);
});
