import { expect, onTestFinished, test, vi } from "vitest";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { Notifier } from "../../../src/runtime/core/notifier.ts";
import { StreamChecks } from "../../../src/runtime/worker/stream-checks.ts";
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

/** Checks on a log that answers for all streams at once. Its next read is made at once, and answered when the test says so. */
function heldChecks() {
  const revisions = { "perdure.task-a": 3, "perdure.task-b": 3 };
  const held = new Notifier(SYSTEM_CLOCK);
  const answer = (events) => events.map(({ stream, revision }) => revisions[stream] > revision);
  const continuesPast = vi.fn(async (events) => answer(events));
  continuesPast.mockImplementationOnce(async (events) => {
    const answers = answer(events);
    await held.wait();
    return answers;
  });
  const checks = new StreamChecks({ continuesPast, clock: SYSTEM_CLOCK });
  return {
    revisions,
    continuesPast,
    answer: held.notify,
    isLatest: (id) => checks.isLatest({ id, revision: 3, fork: null }),
  };
}

test("runs that check their streams together share one read, but not one that began before them", async () => {
  const { revisions, continuesPast, answer, isLatest } = heldChecks();
  const first = isLatest("a");
  await expect.poll(() => continuesPast.mock.calls.length).toBe(1);
  revisions["perdure.task-a"]++;
  const later = times(100, (n) => isLatest(n % 2 ? "b" : "a"));
  answer();
  expect(await Promise.all([first, ...later])).toEqual([true, ...times(100, (n) => n % 2 === 1)]);
  expect(continuesPast).toHaveBeenCalledTimes(2);

  continuesPast.mockRejectedValueOnce(new Error("The log is away."));
  expect(await isLatest("b")).toBe(false);
});

test("a check that a freeze has interrupted does not vouch for what was read before it", async () => {
  const { continuesPast, answer, isLatest } = heldChecks();
  const checked = isLatest("a");
  await expect.poll(() => continuesPast.mock.calls.length).toBe(1);
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 60_000);
  onTestFinished(() => clock.mockRestore());
  answer();
  expect(await checked).toBe(false);
});
