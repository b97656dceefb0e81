import { expect, test } from "vitest";
import { NO_STREAM, START, WrongRevisionError } from "../../../src/runtime/log/event-store.ts";
import { isFullPage, PAGE_BYTES } from "../../../src/runtime/log/pages.ts";
import { isInPartition, partitionsOf } from "../../../src/runtime/log/selection.ts";
import { times } from "../../support/async.ts";
import { collect, openLog, rawEvent } from "../../support/storage.ts";

const A = "perdure.task-a";
const B = "perdure.task-b";
const ids = (events) => events.map(({ id }) => id);

const LARGE_BYTES = 900_000;
const LARGE_PER_PAGE = Math.ceil(PAGE_BYTES / LARGE_BYTES);

/** Fills a stream with two and a half pages of bytes, in far fewer events than any reader's limit. */
async function appendLarge(store, stream) {
  const events = times(LARGE_PER_PAGE * 2.5, (n) => rawEvent("large", Buffer.alloc(LARGE_BYTES, n)));
  for (const [n, event] of events.entries()) await store.append(stream, n - 1, [event]);
  return events;
}

/**
 * What every event store must do. `emptyStores` names an empty one, and `connect` opens that, as often as a test has
 * processes.
 */
export function eventStoreContract(emptyStores, connect = openLog) {
  const open = async () => connect(await emptyStores());

  test("an empty log has no events and no head", async () => {
    const { store } = await open();
    expect([await store.read(A, 0, 10), await store.readAll(START, 10), await store.head()]).toEqual([[], [], START]);
  });

  test("every byte comes back as it went in", async () => {
    const { store } = await open();
    const contents = [Buffer.from(times(256, (byte) => byte)), Buffer.from('{ "a" : 1.0 }'), Buffer.alloc(0), null];
    const events = contents.map((content) => ({
      ...rawEvent("\0 \ud83d 中", content),
      mac: content ? "0a".repeat(16) : undefined,
    }));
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

  test("a page ends with the event that fills its bytes, and only the last page is not full", async () => {
    const { store } = await open();
    const events = await appendLarge(store, A);
    const readers = [
      (last) => store.read(A, (last?.revision ?? -1) + 1, 100),
      (last) => store.readAll(last?.position ?? START, 100),
    ];
    for (const readAfter of readers) {
      const pages = [await readAfter()];
      while (isFullPage(pages.at(-1), 100)) pages.push(await readAfter(pages.at(-1).at(-1)));
      expect(pages.map((page) => page.length)).toEqual([LARGE_PER_PAGE, LARGE_PER_PAGE, LARGE_PER_PAGE / 2]);
      expect(ids(pages.flat())).toEqual(ids(events));
      expect(pages.flat().every(({ content }, n) => content.equals(events[n].content))).toBe(true);
    }
    expect(ids(await store.read(A, 0, 2))).toEqual(ids(events.slice(0, 2)));
  });

  test("a subscriber that is far behind gets pages that are bounded in bytes", async () => {
    const { store } = await open();
    const events = await appendLarge(store, A);
    const [pages, leaving] = [[], new AbortController()];
    for await (const page of store.subscribe(START, leaving.signal)) {
      pages.push(page);
      if (pages.flat().length === events.length) leaving.abort();
    }
    expect(ids(pages.flat())).toEqual(ids(events));
    expect(Math.max(...pages.map((page) => page.length))).toBeLessThanOrEqual(LARGE_PER_PAGE);
  });

  test("a selection loses no event that it names, and its reader gets to the end of the log", async () => {
    const { store } = await open();
    const rare = () => ({ ...rawEvent(), type: "Rare" });
    for (const n of times(6, (n) => n))
      await store.append(`${A}${n}`, NO_STREAM, [rawEvent(), ...(n % 3 ? [] : [rare()])]);
    const all = await store.readAll(START, 100);
    for (const partition of [undefined, ...partitionsOf(3)]) {
      const selection = { types: ["Rare"], partition };
      const isNamed = ({ type, stream }) =>
        type === "Rare" || (partition && stream && isInPartition(stream, partition));
      const pages = [await store.readAll(START, 2, selection)];
      while (isFullPage(pages.at(-1), 2)) pages.push(await store.readAll(pages.at(-1).at(-1).position, 2, selection));
      const [heard, leaving] = [[], new AbortController()];
      for await (const page of store.subscribe(START, leaving.signal, selection))
        if (heard.push(...page) && page.at(-1).position === all.at(-1).position) leaving.abort();
      for (const events of [pages.flat(), heard])
        expect([events.filter(isNamed), events.at(-1).position]).toEqual([all.filter(isNamed), all.at(-1).position]);
    }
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

  test("a long append is stored whole or not at all, and once", async () => {
    const { store } = await open();
    const long = () => times(6, () => rawEvent("large", Buffer.alloc(4000)));
    const [stored, refused] = [long(), long()];
    await store.append(A, NO_STREAM, stored.slice(0, 2));
    await expect(store.append(A, NO_STREAM, refused)).rejects.toThrow(WrongRevisionError);
    const position = await store.append(A, 1, stored.slice(2));
    expect(await store.append(A, 1, stored.slice(2))).toBe(position);
    expect(ids(await store.read(A, 0, 10))).toEqual(ids(stored));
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
    const other = (await connect(stores)).store;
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
    const writers = [store, (await connect(stores)).store, (await connect(stores)).store];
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
