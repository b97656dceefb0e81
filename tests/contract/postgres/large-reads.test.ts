import { expect, test, vi } from "vitest";
import { sha256 } from "../../../src/domain/core/digest.ts";
import { Database } from "../../../src/infra/stores/postgres/database.ts";
import { NO_STREAM, START } from "../../../src/runtime/log/event-store.ts";
import { times } from "../../support/async.ts";
import { postgresStores } from "../../support/scratch.ts";
import { openLog, rawEvent } from "../../support/storage.ts";

test("the server sends no content beyond the page", async () => {
  const { store } = await openLog(await postgresStores());
  const contents = [null, Buffer.alloc(0), ...times(12, (n) => Buffer.alloc(900_000, n)), Buffer.from("small")];
  for (const [n, content] of contents.entries())
    await store.append(`perdure.task-${n}`, NO_STREAM, [rawEvent("event", content)]);

  const query = vi.spyOn(Database.prototype, "query");
  const first = await store.readAll(START, 100);
  const answers = await Promise.all(query.mock.results.map(({ value }) => value));
  query.mockRestore();
  const read = [...first, ...(await store.readAll(first.at(-1).position, 100))];
  expect(read.map(({ content }) => content && sha256(content))).toEqual(contents.map((each) => each && sha256(each)));
  expect(answers.filter(([row]) => row && "content" in row).map((rows) => rows.length)).toEqual([12]);
});
