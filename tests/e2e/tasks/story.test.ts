import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { refunded, refunding } from "../../support/audit.ts";
import { command } from "../../support/command.ts";
import { fork } from "../../support/forks.ts";
import { remember } from "../../support/memory.ts";
import { tasksOf } from "../../support/scenes/steps.ts";

const ENDS = "pageInfo { hasNextPage hasPreviousPage startCursor endCursor }";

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
  await remember(api, { subject: "ann", text: "Lives in Leeds." });
  expect((await run("subject", "ann")).stdout).toBe(
    "ann has 1 task and 1 tool call. The memory of agent has 1 item about them.\n",
  );
  expect((await run("subject", "bob")).stderr).toContain("Nothing is held on that subject");
  expect(JSON.parse((await run("stats", "--days", "1", "--json")).stdout)).toMatchObject([
    { tasks: 1, totalCostUsd: 0.2 },
  ]);
});

test("a fork's story says which approvals are void, and whose message was replayed", async () => {
  const api = await launch(
    refunding({ tools: { refund: { input: { type: "object" }, approval: { approvers: 2 }, run: () => "Done." } } }),
  );
  const id = await api.start({ conversation: true });
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  await api.as("approver").approve(call.id);
  const { id: live } = await api.until(
    await fork(api, id, { tools: "LIVE", atRevision: (await api.task(id)).revision }),
    "APPROVAL",
  );
  const { story } = await api.fields(
    live,
    "story { nodes { calls { approvals { actor } voidedApprovals { actor } } } }",
  );
  expect(story.nodes.flatMap(({ calls }) => calls)).toEqual([
    { approvals: [], voidedApprovals: [{ actor: "approver" }] },
  ]);
  expect((await command(["story", live, "--url", api.url, "--token", "viewer"])).stdout).toContain(
    "refund: awaiting approval",
  );

  await api.as("second").approve(call.id);
  await api.until(id, "INPUT");
  await api.send(id, "Thanks.");
  await api.until(id, "INPUT");
  await api.close(id);
  const { id: replay } = await api.until(await fork(api, id), "COMPLETED");
  const told = (await api.fields(replay, "story { nodes { sentence text } }")).story.nodes;
  expect(told).toContainEqual({ sentence: "The user sent a message.", text: "Thanks." });
});
