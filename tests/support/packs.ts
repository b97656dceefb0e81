import fc from "fast-check";
import { expect } from "vitest";
import { archiving } from "./archive.ts";
import { gate, times } from "./async.ts";
import { SEED } from "./random-task.ts";
import { postgresStores } from "./scratch.ts";
import { asks, repliesIn, scripted } from "./scripted-model.ts";
import { sql } from "./sql.ts";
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

/** A server with two tenants and three partitions, whose log is in Postgres. The tool `hang` returns once `hung` is open. */
export async function launchDesk(more = {}) {
  const input = { type: "object" };
  const hung = gate();
  const parts = {
    model: { ...scripted(turn), price: { input: 1000, output: 0 } },
    tools: {
      lookup: { input, effect: "read", run: ({ word }) => `Saw one ${word}.` },
      book: { input, auditFields: ["amount"], run: () => "Booked.", compensate: () => "Released." },
      fail: { input, effect: "read", retries: 0, run: () => Promise.reject(new Error("Broken.")) },
      refund: { input, approval: true, run: () => "Refunded." },
      confirm: { input, approval: { by: "subject" }, run: () => "Confirmed." },
      hang: { input, timeout: "20ms", run: () => hung.opened },
    },
    auth: tenantTokens("acme", "globex"),
    projector: { partitions: 3 },
  };
  const api = await archiving({ ...parts, ...more }, await postgresStores());
  const run = (text, values = undefined) => sql(api.stores.DATABASE_URL, text, values);
  await expect.poll(() => run("select from perdure_read.positions where partitions <> 3")).toEqual([]);
  return { api, run, hung };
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
export const LONG_GOAL = `crane ${times(65, () => "fail")} ${times(65, () => "fail")}`;

/** What deep verification finds wrong with the read models. */
export async function differences({ app: { core } }) {
  await Promise.all(core.readModels.projections.map((each) => core.readModels.reachHead(each)));
  const problems = [];
  for await (const _events of core.readModelStore.compareWithLog(problems));
  return problems.map(({ message }) => message);
}
