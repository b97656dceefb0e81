import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { gate, sleep, times } from "../../support/async.ts";
import { scaled } from "../../support/scale.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { capsOf, countOf, DOLLAR_A_CALL } from "../../support/spend.ts";

const WAITERS = scaled({ small: 10, full: 40 });
const SPENDERS = scaled({ small: 15, full: 50 });
/** Each spender needs six calls, so the cap is reached long before any is done. */
const CAP_CALLS = scaled({ small: 24, full: 80 });
const lookup = { effect: "read", run: () => Math.random() };
const CALL_TOKENS = 110;
const atRest = (api) => expect.poll(() => countOf(api, "status: [QUEUED, RUNNING]")).toBe(0);

test(`${WAITERS} tasks on two processes that wait for one slot spend a cap of two calls, and no more`, async () => {
  const started = gate();
  const model = scripted(() => started.opened.then(() => "Done."));
  const parts = { model: { ...model, price: DOLLAR_A_CALL, concurrency: 1 }, spend: { day: { usd: 2 } } };
  const api = await launch(parts);
  const servers = [api, await launch(parts, api.stores)];
  await Promise.all(times(WAITERS, (n) => servers[n % 2].start()));
  await expect.poll(() => countOf(api, "status: [RUNNING]")).toBe(WAITERS);
  started.open();
  await atRest(api);
  expect([model.requests.length, await countOf(api, "waitingFor: BUDGET")]).toEqual([2, WAITERS - 2]);
});

test(`${SPENDERS} tasks on two processes pass a cap by at most one call each, and go on when it is raised`, async () => {
  const model = scripted(...times(5, () => () => sleep(20).then(() => asks("lookup"))), "Done.");
  const parts = (calls) => ({ model, tools: { lookup }, spend: { month: { tokens: calls * CALL_TOKENS } } });
  const api = await launch(parts(CAP_CALLS));
  const servers = [api, await launch(parts(CAP_CALLS), api.stores)];
  const ids = await Promise.all(times(SPENDERS, (n) => servers[n % 2].start()));
  await atRest(api);
  expect(model.requests.length).toSatisfy((calls) => calls >= CAP_CALLS && calls < CAP_CALLS + SPENDERS);
  expect(await capsOf(api)).toEqual([{ agent: null, period: "month", spent: model.requests.length * CALL_TOKENS }]);
  expect(await api.task(ids.at(-1))).toMatchObject({
    waitingFor: ["BUDGET"],
    error: expect.stringContaining(`cap of ${CAP_CALLS * CALL_TOKENS} tokens a month on all agents`),
  });

  await Promise.all(servers.map((server) => server.reload(parts(1000))));
  for (const id of ids) await api.until(id, "COMPLETED");
});
