import { expect, test, vi } from "vitest";
import { Database } from "../../../src/infra/stores/postgres/database.ts";
import { NO_STREAM, START } from "../../../src/runtime/log/event-store.ts";
import { times } from "../../support/async.ts";
import { postgresStores } from "../../support/scratch.ts";
import { openLog, rawEvent } from "../../support/storage.ts";

test("a page of large events comes back whole and in order, and no one query carries all of it", async () => {
  const { store } = await openLog(await postgresStores());
  const contents = [null, Buffer.alloc(0), ...times(40, (n) => Buffer.alloc(70_000, n)), Buffer.from("small")];
  for (const [n, content] of contents.entries())
    await store.append(`perdure.task-${n}`, NO_STREAM, [rawEvent("event", content)]);

  const query = vi.spyOn(Database.prototype, "query");
  const read = await store.readAll(START, 100);
  const answers = await Promise.all(query.mock.results.map(({ value }) => value));
  query.mockRestore();
  expect(read.map(({ content }) => content?.toString("hex"))).toEqual(contents.map((each) => each?.toString("hex")));
  const apart = answers.filter(([row]) => row && "content" in row && !("header" in row));
  expect(apart.map((rows) => rows.length)).toEqual([32, 9]);
});
