import { expect, test } from "vitest";
import { NO_STREAM, START, WrongRevisionError } from "../../../src/runtime/log/event-store.ts";
import { times } from "../../support/async.ts";
import { collect, openLog, rawEvent } from "../../support/storage.ts";

const A = "perdure.task-a";
const B = "perdure.task-b";
const ids = (events) => events.map(({ id }) => id);

/** What every event store must do. `emptyStores` gives the variables that name an empty one. */
export function eventStoreContract(emptyStores) {
  const open = async () => openLog(await emptyStores());

  test("an empty log has no events and no head", async () => {
    const { store } = await open();
    expect([await store.read(A, 0, 10), await store.readAll(START, 10), await store.head()]).toEqual([[], [], START]);
  });

  test("every byte comes back as it went in", async () => {
    const { store } = await open();
    const contents = [Buffer.from(times(256, (byte) => byte)), Buffer.from('{ "a" : 1.0 }'), Buffer.alloc(0), null];
    const events = contents.map((content) => rawEvent("\0 \ud83d 中", content));
    const position = await store.append(A, NO_STREAM, events);
    const read = await store.read(A, 0, 10);
    expect(read).toEqual(
      events.map((event, revision) => ({ ...event, stream: A, revision, position: expect.any(String) })),
    );
    expect([read.at(-1).position, await store.head()]).toEqual([position, position]);
  });

  test("reads begin where they are told and stop at their limit", async () => {
    const { store } = await open();
    const events = times(12, () => rawEvent());
    await store.append(A, NO_STREAM, events.slice(0, 6));
    await store.append(B, NO_STREAM, events.slice(6));
    const all = await store.readAll(START, 100);
    expect(ids(all)).toEqual(ids(events));
    expect(all.map(({ position }) => position)).toEqual([...new Set(all.map(({ position }) => position))].sort());
    expect(ids(await store.read(A, 2, 3))).toEqual(ids(events.slice(2, 5)));
    expect(ids(await store.readAll(all[4].position, 3))).toEqual(ids(events.slice(5, 8)));
    expect([await store.read(A, 6, 3), await store.readAll(all[11].position, 3)]).toEqual([[], []]);
  });

  test("an append at the wrong revision stores nothing", async () => {
    const { store } = await open();
    await store.append(A, NO_STREAM, [rawEvent(), rawEvent()]);
    for (const [stream, revision] of [
      [A, NO_STREAM],
      [A, 0],
      [A, 2],
      [B, 0],
    ]) {
      await expect(store.append(stream, revision, [rawEvent()])).rejects.toThrow(WrongRevisionError);
    }
    expect(await store.readAll(START, 10)).toHaveLength(2);
  });

  test("a repeated append succeeds and stores nothing more, also after later ones", async () => {
    const { store } = await open();
    const events = [rawEvent(), rawEvent()];
    const position = await store.append(A, NO_STREAM, events);
    await store.append(A, 1, [rawEvent()]);
    expect(await store.append(A, NO_STREAM, events)).toBe(position);
    expect(await store.read(A, 0, 10)).toHaveLength(3);
  });

  test("of many writers at one revision one wins, and the losers fail nobody else", async () => {
    const { store, stores } = await open();
    const other = (await openLog(stores)).store;
    const attempts = times(40, (n) =>
      (n % 4 < 2 ? store : other).append(n % 2 ? A : `${B}${n}`, NO_STREAM, [rawEvent()]),
    );
    const stored = (await Promise.allSettled(attempts)).map(({ status }) => status === "fulfilled");
    expect(stored.filter((ok, n) => ok && n % 2)).toHaveLength(1);
    expect(stored.filter((ok, n) => ok && !(n % 2))).toHaveLength(20);
    expect(other.logId).toBe(store.logId);
  });

  test("an oversized append or a foreign name is refused", async () => {
    const { store } = await open();
    await store.append(A, NO_STREAM, [rawEvent("large", Buffer.alloc(990_000))]);
    await expect(store.append(B, NO_STREAM, [rawEvent("huge", Buffer.alloc(1024 * 1024))])).rejects.toMatchObject({
      code: "LIMIT_EXCEEDED",
    });
    for (const name of ["orders", "$all", "perdure.a\0", `perdure.${"x".repeat(5000)}`]) {
      await expect(store.append(name, NO_STREAM, [rawEvent()])).rejects.toThrow("not a valid stream name");
    }
  });

  test("a subscriber that joins amid three writers gets every later event once, in order", async () => {
    const { store, stores } = await open();
    const writers = [store, (await openLog(stores)).store, (await openLog(stores)).store];
    const from = await store.append(A, NO_STREAM, [rawEvent()]);
    const writing = times(12, async (n) => {
      for (let revision = -1; revision < 99; revision += 2)
        await writers[n % 3].append(`${B}${n}`, revision, [rawEvent(), rawEvent()]);
    });
    const seen = collect(store, from);
    await Promise.all(writing);
    await expect.poll(() => seen.length).toBe(1200);
    expect(ids(seen)).toEqual(ids(await store.readAll(from, 2000)));
  });
}
