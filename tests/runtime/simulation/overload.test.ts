import { expect, onTestFinished, test, vi } from "vitest";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { Notifier } from "../../../src/runtime/core/notifier.ts";
import { Feed } from "../../../src/runtime/log/feed.ts";
import { times } from "../../support/async.ts";
import { startProcess } from "./process.ts";
import { chanceFrom, Link, SharedLog, sleep } from "./world.ts";

/** A link with no faults, on which each way takes 5 ms. */
function steadyLink() {
  const link = new Link(new SharedLog(() => {}), chanceFrom(1), { isOn: false, note() {} });
  link.pass = () => (link.isDead ? new Promise(() => {}) : sleep(5));
  onTestFinished(() => void Object.assign(link, { isDead: true }));
  return link;
}

test("a queue that still offers a finished task costs the worker no read", async () => {
  const link = steadyLink();
  const queue = vi.fn(() => []);
  const { commands, reader } = await startProcess({
    id: "only",
    link,
    skewMs: 0,
    config: { models: { default: { script: ["Done."] } }, agents: { agent: { instructions: "Work." } } },
    queue,
    onError: expect.unreachable,
  });
  await expect.poll(() => queue.mock.calls.length).toBeGreaterThan(1);
  const request = {
    agent: "agent",
    goal: "Go.",
    subject: null,
    context: null,
    conversation: false,
    priority: "NORMAL",
  };
  const { id } = await commands.start(
    { actor: { id: "person", roles: ["admin"] } },
    { ...request, idempotencyKey: null },
  );
  await expect.poll(async () => (await reader.require(id)).lifecycle.ending).toBe("COMPLETED");

  const read = vi.spyOn(link.store, "read");
  queue.mockClear().mockReturnValue([{ taskId: id, owner: "only", revision: 1, urgent: false }]);
  await expect.poll(() => queue.mock.calls.length).toBeGreaterThan(2);
  expect(read).not.toHaveBeenCalled();
});

test("runs that sync with the feed together share one read, and hear of what was stored before", async () => {
  const link = steadyLink();
  const feed = new Feed(link.store, SYSTEM_CLOCK);
  await feed.start();
  const heard = [];
  feed.onBatch((events) => heard.push(...events.map(({ id }) => id)));
  const head = vi.spyOn(link.store, "head");

  link.shared.append("other", -1, [{ id: "takeover", header: Buffer.alloc(0) }]);
  expect(await Promise.all(times(100, () => feed.sync()))).toEqual(times(100, () => true));
  expect(heard).toEqual(["takeover"]);
  expect(head).toHaveBeenCalledTimes(1);

  head.mockRejectedValueOnce(new Error("The log is away."));
  expect(await feed.sync()).toBe(false);
});

/** A feed whose next read of the head is made at once, and answered when the test says so. */
async function feedWithHeldRead() {
  const link = steadyLink();
  const feed = new Feed(link.store, SYSTEM_CLOCK);
  await feed.start();
  const held = new Notifier(SYSTEM_CLOCK);
  const head = vi.spyOn(link.store, "head").mockImplementationOnce(async () => {
    const position = link.head();
    await held.wait();
    return position;
  });
  const synced = feed.sync();
  await expect.poll(() => head.mock.calls.length).toBe(1);
  return { link, feed, head, synced, answer: held.notify };
}

test("a sync does not share a read of the head that began before it", async () => {
  const { link, feed, head, answer } = await feedWithHeldRead();
  const heard = vi.fn();
  feed.onEvent("other", heard);
  link.shared.append("other", -1, [{ id: "takeover", header: Buffer.alloc(0) }]);
  const later = feed.sync();
  answer();
  expect([await later, head.mock.calls.length, heard.mock.calls.length]).toEqual([true, 2, 1]);
});

test("a sync that a freeze has interrupted does not vouch for what was read before it", async () => {
  const { synced, answer } = await feedWithHeldRead();
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 60_000);
  onTestFinished(() => clock.mockRestore());
  answer();
  expect(await synced).toBe(false);
});
