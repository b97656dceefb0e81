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
