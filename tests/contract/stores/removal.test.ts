import { expect, test } from "vitest";
import { NO_STREAM, WrongRevisionError } from "../../../src/runtime/log/event-store.ts";
import { times } from "../../support/async.ts";
import { openLog, rawEvent } from "../../support/storage.ts";

const STREAM = "perdure.task-a";
const revisionsIn = async (store, from = 0) => (await store.read(STREAM, from, 100)).map(({ revision }) => revision);

test("a truncated stream keeps its head, and goes on from there", async () => {
  const { store } = await openLog();
  await store.append(
    STREAM,
    NO_STREAM,
    times(3, () => rawEvent()),
  );
  const last = rawEvent();
  const upTo = await store.append(STREAM, 2, [last]);
  for (let repeat = 0; repeat < 2; repeat++) await store.truncate([{ stream: STREAM, revision: 3 }], upTo);
  expect(await store.read(STREAM, 0, 100)).toMatchObject([
    { revision: 3, id: last.id, hash: last.hash, position: upTo },
  ]);
  await expect(store.append(STREAM, NO_STREAM, [rawEvent()])).rejects.toThrow(WrongRevisionError);
  await store.append(STREAM, 3, [rawEvent()]);
  expect(await revisionsIn(store)).toEqual([3, 4]);
});

test("a removed stream's name begins at 0 again, and a late repeat of the removal leaves the new stream alone", async () => {
  const { store } = await openLog();
  for (let life = 0; life < 3; life++) {
    const first = times(2, () => rawEvent());
    const begun = await store.append(STREAM, NO_STREAM, first);
    expect(await store.append(STREAM, NO_STREAM, first)).toBe(begun);
    await expect(store.append(STREAM, 0, [rawEvent()])).rejects.toThrow(WrongRevisionError);
    const upTo = await store.append(STREAM, 1, [rawEvent()]);
    expect([await revisionsIn(store), await revisionsIn(store, 2), await revisionsIn(store, 3)]).toEqual([
      [0, 1, 2],
      [2],
      [],
    ]);
    expect(await store.readAll(begun, 10)).toMatchObject([{ stream: STREAM, revision: 2 }]);

    await store.truncate([{ stream: STREAM, revision: 2 }], upTo);
    const before = await store.append(`perdure.other-${life}`, NO_STREAM, [rawEvent()]);
    await store.remove([STREAM], before);
    expect([await revisionsIn(store), await store.head()]).toEqual([[], before]);
    await expect(store.append(STREAM, 2, [rawEvent()])).rejects.toThrow(WrongRevisionError);
    if (life < 2) continue;

    await store.append(
      STREAM,
      NO_STREAM,
      times(4, () => rawEvent()),
    );
    await store.truncate([{ stream: STREAM, revision: 2 }], upTo);
    await store.remove([STREAM], before);
    expect(await revisionsIn(store)).toEqual([0, 1, 2, 3]);
  }
});
