import { expect, test } from "vitest";
import { times } from "../../support/async.ts";
import { launch } from "../../support/runtime.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

/** Every item of a task's list, by small pages. */
async function paged(api, id, list, selection, more = "") {
  const nodes = [];
  for (let after = null, hasNextPage = true; hasNextPage; ) {
    const text = `${list}(first: 17, after: ${JSON.stringify(after)} ${more}) { nodes { ${selection} } pageInfo { hasNextPage endCursor } }`;
    const page = (await api.fields(id, text))[list];
    nodes.push(...page.nodes);
    ({ endCursor: after, hasNextPage } = page.pageInfo);
  }
  return nodes;
}

test("pages that begin in the middle of a step, or beyond a stretch with no item, leave nothing out", async () => {
  const step = (tool, count) => asks(...times(count, (n) => [tool, { n }]));
  const looks = times(6, (n) => step("look", 30 + n));
  const api = await launch({
    model: scripted(step("pay", 10), ...looks, step("pay", 9), "Paid."),
    tools: { pay: { run: () => "ok" }, look: { effect: "read", run: () => "seen" } },
  });
  const id = await api.start();
  await api.until(id, "COMPLETED");

  const oldestFirst = await paged(api, id, "checkpoints", "revision label");
  const pays = [10, 9].flatMap((count) => ["Before pay", "After pay"].flatMap((label) => times(count, () => label)));
  expect(oldestFirst.map(({ label }) => label)).toEqual(["Started", ...pays, "Replied"]);
  expect(await paged(api, id, "checkpoints", "revision label", "newestFirst: true")).toEqual(oldestFirst.toReversed());
  expect(await api.checkpoints(id)).toEqual(oldestFirst);

  const calls = await paged(api, id, "toolCalls", "id status");
  const widths = [10, 30, 31, 32, 33, 34, 35, 9];
  expect(calls).toEqual(
    widths.flatMap((width, n) => times(width, (index) => ({ id: `${id}.${n + 1}.${index}`, status: "SUCCEEDED" }))),
  );
  for (const call of calls.filter((_, n) => n % 20 === 0))
    expect((await api.query(`{ toolCall(id: "${call.id}") { id status } }`)).toolCall).toEqual(call);
});
