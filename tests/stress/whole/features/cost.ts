import { ok } from "node:assert";
import { PRICE } from "../world.ts";

const FIRST_CAP_USD = 0.1;
const RAISE_USD = 0.8;
/** How far an estimate may be from the bill. The product and the world count a prompt's bytes a little differently. */
const ESTIMATE_ERROR = 0.1;
const ROUNDING_USD = 1e-6;

const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);

/** A task's usage holds its children's, and a fork's begins with what its parent had spent. */
async function costInTasks(run) {
  const roots = (await run.tasks("", "id parent { id } fork { parentId revision } usage { costUsd }")).filter(
    ({ parent }) => parent === null,
  );
  const inherited = async ({ fork }) =>
    fork ? (await run.api.fields(fork.parentId, "usage { costUsd }", fork.revision)).usage.costUsd : 0;
  return sum(roots.map(({ usage }) => usage.costUsd)) - sum(await Promise.all(roots.map(inherited)));
}

/** What the product booked as estimates, for requests that failed or were cut off. */
async function estimates({ api }) {
  const { events } = await api.query(
    '{ events(filter: { type: ["ModelFailed", "ModelAbandoned"] }, first: 1000) { nodes { data } } }',
  );
  return events.nodes.flatMap(({ data: { usage } }) => (usage?.estimated ? [usage.costUsd] : []));
}

/** The operator raises a cap that is spent, by enough for some more calls. */
async function raiseCap(run, byUsd) {
  const [{ spent, limit }] = (await run.product.whole.query("{ spendCaps { spent limit } }")).spendCaps;
  if (spent < limit) return false;
  run.world.capUsd = spent + byUsd;
  await run.product.reload();
  await run.settle();
  return true;
}

/** A cap that is reached again and again, on a model that takes few requests at once. */
export const cost = {
  prepare({ world, chance }) {
    world.capUsd = FIRST_CAP_USD;
    world.concurrency = chance.of([1, 2, 2, 3]);
  },
  configure({ config, run: { world } }) {
    Object.assign(config.model, { price: PRICE, concurrency: world.concurrency });
    config.spend = { month: { usd: world.capUsd } };
  },
  afterRound: (run) => raiseCap(run, RAISE_USD),
  attend: (run) => raiseCap(run, run.world.capUsd / 2),
  checks: {
    async "spending passes a cap only by the calls that were in flight"(run) {
      const { bills, concurrency, billedUsd } = run.world;
      ok(billedUsd > FIRST_CAP_USD, "The cap was never reached.");
      const slack = ESTIMATE_ERROR * sum(await estimates(run)) + ROUNDING_USD;
      for (const capUsd of new Set(bills.map((bill) => bill.capUsd))) {
        // The call that reaches the cap has one slot. Those in the others may still be on their way.
        const late = bills.filter((bill) => bill.capUsd === capUsd && bill.billedBefore >= capUsd + slack);
        ok(late.length < concurrency, `${late.length} requests came after the cap of $${capUsd} was spent.`);
      }
    },
    async "cost in tasks, statistics and caps equals what the world billed"(run) {
      const { statistics, eventGroups, spendCaps } = await run.product.whole.query(
        "{ statistics { totalCostUsd } eventGroups(by: [AGENT]) { costUsd } spendCaps { spent } }",
      );
      const books = {
        tasks: await costInTasks(run),
        statistics: sum(statistics.map(({ totalCostUsd }) => totalCostUsd)),
        events: sum(eventGroups.map(({ costUsd }) => costUsd)),
        caps: spendCaps[0].spent,
      };
      const { bills, billedUsd } = run.world;
      const report = JSON.stringify({ ...books, billedUsd });
      ok(
        Object.values(books).every((usd) => Math.abs(usd - books.caps) < ROUNDING_USD),
        report,
      );

      const estimated = await estimates(run);
      const slack = ESTIMATE_ERROR * sum(estimated) + ROUNDING_USD;
      // Nobody can know whether a request that is cancelled on its way has arrived, so it is booked as if it had.
      const { eventGroups: requests } = await run.api.query(
        '{ eventGroups(filter: { type: ["ModelRequested", "SummaryRequested"] }, by: []) { count } }',
      );
      const lost = sum(estimated.toSorted((a, b) => b - a).slice(0, requests[0].count - bills.length));
      ok(books.caps > billedUsd - slack && books.caps < billedUsd + slack + lost, report);
    },
  },
};
