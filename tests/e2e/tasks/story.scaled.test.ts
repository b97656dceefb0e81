import { expect, test, vi } from "vitest";
import { launch } from "../../support/app.ts";
import { erase, refunded, refunding } from "../../support/audit.ts";
import { command } from "../../support/command.ts";
import { scaled } from "../../support/scale.ts";
import { asks } from "../../support/scripted-model.ts";

const STEPS = scaled({ small: 250, full: 1500 });
const ENDS = "pageInfo { hasNextPage hasPreviousPage startCursor endCursor }";

/** Gives a client, and a task for each of these numbers of steps. */
async function tasksOf(...lengths) {
  let left = 0;
  const complete = ({ tools }) => ({
    choices: [{ message: tools && left-- > 0 ? asks(["look", { n: left }]) : { content: "Done." } }],
  });
  const api = await launch({
    model: { complete, contextTokens: 4000 },
    tools: { look: { effect: "read", input: { type: "object" }, run: ({ n }) => n } },
    agent: { budget: { steps: 10_000 } },
  });
  const ids = [];
  for (const length of lengths) {
    left = length - 1;
    ids.push((await api.until(await api.start({ subject: "ann", goal: "Count the geese." }), "COMPLETED")).id);
  }
  return { api, ids };
}

/** How many events the API reads from one task's stream while it answers. */
async function eventsRead(api, id, selection, at) {
  await api.query("{ tasks { totalCount } toolCalls { totalCount } events { totalCount } }");
  const read = vi.spyOn(api.app.core.log.store, "read");
  await api.fields(id, selection, at);
  const pages = await Promise.all(read.mock.results.map(({ value }) => value));
  read.mockRestore();
  return pages.flat().filter(({ stream }) => stream.endsWith(id)).length;
}

test("a page of a long task's story or steps reads no more than a short task's, and a past revision is folded once", {
  timeout: 120_000,
}, async () => {
  const {
    api,
    ids: [short, long],
  } = await tasksOf(70, STEPS);
  for (const newestFirst of [true, false]) {
    for (const selection of [
      `story(first: 20, newestFirst: ${newestFirst}) { nodes { text spans { from } calls { status } } }`,
      `steps(first: 20, newestFirst: ${newestFirst}) { totalCount nodes { cause calls { status } } }`,
    ]) {
      const [few, many] = [await eventsRead(api, short, selection), await eventsRead(api, long, selection)];
      expect(few, selection).toBeGreaterThan(20);
      expect(many, selection).toBeLessThan(few * 1.2);
    }
  }
  const past = STEPS * 4;
  expect(await api.task(long, past)).toMatchObject({ goal: "Count the geese.", revision: past });
  expect(await eventsRead(api, long, "revision", past - 1)).toBeLessThan(500);
  await erase(api, "ann");
  expect((await api.task(long, past)).stateBar).not.toContain("geese");
});

test("the pages of a list are the same in both directions", async () => {
  const {
    api,
    ids: [id],
  } = await tasksOf(7, 1, 1, 1);
  const lists = {
    story: (args) => api.fields(id, `page: story(${args}) { nodes { revision calls { id status } } ${ENDS} }`),
    steps: (args) => api.fields(id, `page: steps(${args}) { nodes { number cause } ${ENDS} }`),
    tasks: (args) => api.query(`{ page: tasks(${args}) { nodes { id } ${ENDS} } }`),
    pairs: async (args) =>
      (
        await api.query(
          `{ compareTasks(a: "${id}", b: "${id.slice(0, 8)}") { page: steps(${args}) { nodes { a { number } } ${ENDS} } } }`,
        )
      ).compareTasks,
  };
  for (const [name, list] of Object.entries(lists)) {
    const all = (await list("first: 100")).page.nodes;
    for (const newestFirst of [false, true]) {
      const page = async (cursor) => (await list(`first: 3, newestFirst: ${newestFirst} ${cursor}`)).page;
      const forward = [await page("")];
      while (forward.at(-1).pageInfo.hasNextPage)
        forward.push(await page(`after: "${forward.at(-1).pageInfo.endCursor}"`));
      const backward = [forward.at(-1)];
      while (backward[0].pageInfo.hasPreviousPage)
        backward.unshift(await page(`before: "${backward[0].pageInfo.startCursor}"`));
      expect(
        forward.flatMap(({ nodes }) => nodes),
        name,
      ).toEqual(newestFirst ? all.toReversed() : all);
      expect(backward, name).toEqual(forward);
    }
  }
  await expect(lists.tasks('after: "a", before: "b"')).rejects.toThrow('Give "after" or "before", not both.');
});

test("the command tells a task's story, looks its subject up, and gives today's figures", async () => {
  const api = await launch(refunding());
  const { id } = await refunded(api, { goal: "Refund 7.", subject: "ann" });
  const run = (...args) => command([...args, "--url", api.url, "--token", "auditor"]);

  expect((await run("story", id)).stdout).toMatch(
    /admin started the task\.\n +Refund 7\.\n.*Step 1: The model asked for refund\. \(\$0\.1000\)\n.*approver approved refund\. Fine\.\n.*The task completed\./s,
  );
  expect((await run("story", id, "--at", "0")).stdout).not.toContain("Step 1");
  expect((await run("subject", "ann")).stdout).toBe("ann has 1 task and 1 tool call.\n");
  expect((await run("subject", "bob")).stderr).toContain("Nothing is held on that subject");
  expect(JSON.parse((await run("stats", "--days", "1", "--json")).stdout)).toMatchObject([
    { tasks: 1, totalCostUsd: 0.2 },
  ]);
});
