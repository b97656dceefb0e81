import { expect, test, vi } from "vitest";
import { erase } from "../../support/audit.ts";
import { tasksOf } from "../../support/scenes/steps.ts";

const STEPS = 400;

/** How many events the API reads from one task's stream while it answers. */
async function eventsRead(api, id, selection, at) {
  await api.query("{ tasks { totalCount } toolCalls { totalCount } events { totalCount } }");
  const read = vi.spyOn(api.app.core.log.store, "read");
  await api.fields(id, selection, at);
  const pages = await Promise.all(read.mock.results.map(({ value }) => value));
  read.mockRestore();
  return pages.flat().filter(({ stream }) => stream.endsWith(id)).length;
}

test("a page of any list in a long task reads no more than a short task's, and a past revision is folded once", {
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
  const { revision: end } = await api.task(long);
  const cursor = (sortKey) => Buffer.from(`${api.app.core.log.id}:${sortKey}`).toString("base64url");
  const whole = await api.checkpoints(long);
  const newest = await api.fields(long, "checkpoints(newestFirst: true) { nodes { revision label } }");
  expect(newest.checkpoints.nodes).toEqual(whole.toReversed());
  await api.fields(long, "messages { nodes { role } }");
  for (const selection of [
    // These have nothing between the task's ends, and the reads above have found that out.
    "messages { nodes { role } }",
    "checkpoints { nodes { label } }",
    "checkpoints(newestFirst: true) { nodes { label } }",
    `checkpoints(after: "${cursor(end - 20)}") { nodes { label } }`,
    `toolCalls(first: 20, after: "${cursor(`${end - 200}.0`)}") { nodes { status } }`,
  ])
    expect(await eventsRead(api, long, selection), selection).toBeLessThan(end / 3);
  for (const step of [1, 2, STEPS / 2, STEPS - 5]) {
    const read = vi.spyOn(api.app.core.log.store, "read");
    expect(await api.app.core.reader.call(`${long}.${step}.0`)).toMatchObject({ step, status: "SUCCEEDED" });
    expect((await Promise.all(read.mock.results.map(({ value }) => value))).flat().length).toBeLessThan(end / 3);
    read.mockRestore();
  }

  const past = STEPS * 4;
  expect(await api.task(long, past)).toMatchObject({ goal: "Count the geese.", revision: past });
  expect(await eventsRead(api, long, "revision", past - 1)).toBeLessThan(500);
  await erase(api, "ann");
  expect((await api.task(long, past)).stateBar).not.toContain("geese");
});
