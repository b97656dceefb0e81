import { expect, onTestFinished, test } from "vitest";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { START } from "../../../src/runtime/log/event-store.ts";
import { FanOut } from "../../../src/runtime/log/fan-out.ts";
import { Feed } from "../../../src/runtime/log/feed.ts";
import { gate, sleep, times } from "../../support/async.ts";
import { MemoryStore } from "../../support/in-memory.ts";
import { VirtualClock } from "../../support/virtual-clock.ts";

/** An event's type is its topic. One with the id "bad" cannot be read for all. */
async function fanningOut() {
  const store = new MemoryStore();
  const feed = new Feed(store, new VirtualClock());
  onTestFinished(() => feed.stop());
  const reader = (inspect) =>
    async function* (from, signal) {
      let after = from;
      for await (const events of feed.followAll(from, signal)) {
        events.forEach(inspect);
        const upTo = events.at(-1).position;
        yield { after, upTo, events, size: events.length, topics: events.map(({ type }) => type) };
        after = upTo;
      }
    };
  const read = reader(({ id }) => {
    if (id === "bad") throw new Error("Unreadable.");
  });
  const warnings = [];
  const fanOut = new FanOut({ head: () => store.head(), read, itemsKept: 3 }, { warn: (each) => warnings.push(each) });

  async function append(type, ...ids) {
    for (const id of ids) {
      await store.append(taskStream(id), -1, [{ id, type, header: Buffer.from("{}"), hash: "", content: null }]);
      await sleep(0);
    }
  }

  async function follow(type, { after = START, onEach = () => {}, onOwnRead = () => {} } = {}) {
    const leaving = new AbortController();
    const own = { seen: [], readAlone: [], asked: 0 };
    const subscriber = {
      topics: () => [type],
      wants: ({ topics }) => ++own.asked > 0 && topics.includes(type),
      read: reader(({ id }) => own.readAlone.push(id) && onOwnRead()),
    };
    const ended = (async () => {
      for await (const [{ events }, from] of fanOut.follow(after, subscriber, leaving.signal)) {
        own.seen.push(...events.filter((each) => each.type === type && each.position > from).map((each) => each.id));
        await onEach();
      }
    })().catch((error) => error);
    const leave = () => leaving.abort() ?? ended;
    onTestFinished(leave);
    await sleep(0);
    return Object.assign(own, { ended, leave });
  }
  return { fanOut, feed, append, follow, warnings };
}

test("one reader serves all subscribers, asks nothing of an idle one, and stops with the last", async () => {
  const { feed, append, follow } = await fanningOut();
  const [busy, idle] = [await follow("A"), await follow("B")];
  await append("A", ...times(6, String));
  expect([feed.listeners, idle.asked]).toEqual([1, 0]);
  await append("B", "b");
  expect([busy, idle]).toMatchObject([
    { seen: times(6, String), readAlone: [] },
    { seen: ["b"], readAlone: [] },
  ]);
  await Promise.all([busy.leave(), idle.leave()]);
  await expect.poll(() => feed.listeners, { interval: 1 }).toBe(0);
});

test("a subscriber that is slow, or starts in the past, catches up by itself and then rejoins", async () => {
  const { append, follow } = await fanningOut();
  const go = gate();
  const slow = await follow("A", { onEach: () => go.opened });
  await append("A", ...times(8, String));
  const late = await follow("A", { after: "2".padStart(16, "0") });
  go.open();
  await sleep(0);
  await append("A", "8", "9");
  const all = times(10, String);
  expect([slow, late]).toMatchObject([
    { seen: all, readAlone: all.slice(1, 8) },
    { seen: all.slice(2), readAlone: all.slice(2, 8) },
  ]);
});

test("an erasure drops the recent batches, and no subscriber misses anything", async () => {
  const { fanOut, append, follow } = await fanningOut();
  const waiting = await follow("A");
  await append("A", "before");
  fanOut.clear();
  const late = await follow("A");
  await append("A", "after");
  expect([waiting, late]).toMatchObject([
    { seen: ["before", "after"], readAlone: [] },
    { seen: ["before", "after"], readAlone: ["before"] },
  ]);
});

test("a failure of the shared reader ends only the subscribers that meet it themselves", async () => {
  const { append, follow, warnings } = await fanningOut();
  const error = new Error("Unreadable here too.");
  const onOwnRead = () => {
    throw error;
  };
  const [hit, spared] = [await follow("A", { onOwnRead }), await follow("B")];
  await append("A", "good", "bad");
  await append("B", "later");
  expect(await hit.ended).toBe(error);
  expect([hit.seen, spared.seen, spared.readAlone]).toEqual([["good"], ["later"], ["bad"]]);
  expect(warnings).toEqual([{ cause: "Unreadable." }]);
});
