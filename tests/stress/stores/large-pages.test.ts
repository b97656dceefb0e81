import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { INLINE_MAX_BYTES } from "../../../src/domain/log/content.ts";
import { digestFor } from "../../../src/domain/log/owner.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { PAGE_BYTES, PAGE_EVENTS, totalSizeOf } from "../../../src/runtime/log/pages.ts";
import { launch } from "../../support/app.ts";
import { verifyLog } from "../../support/audit.ts";
import { fork } from "../../support/forks.ts";
import { onRealStore } from "../../support/real-store.ts";
import { asks, repliesIn, scripted } from "../../support/scripted-model.ts";
import { loggedEvents, openLog, storedEvents } from "../../support/storage.ts";

const RESULT_BYTES = Math.floor(INLINE_MAX_BYTES * 0.9);
const STEPS = Math.ceil((PAGE_BYTES * 1.1) / RESULT_BYTES);

test("a blob that is larger than a page comes back whole", async () => {
  const { log } = await openLog();
  const bytes = randomBytes(PAGE_BYTES + 3 * INLINE_MAX_BYTES);
  const pointer = await log.writeBlob(digestFor(null, bytes), bytes, null, { at: 0, actor: { id: "test" } });
  expect((await log.readBlob(pointer, null)).equals(bytes)).toBe(true);
});

onRealStore("no reader takes a page that is full of bytes for the end of a stream or of the log", async () => {
  const api = await launch({
    model: scripted((request) => (repliesIn(request) < STEPS ? asks(["fetch", { n: repliesIn(request) }]) : "Done.")),
    tools: { fetch: { effect: "read", run: ({ n }) => `${n} `.padEnd(RESULT_BYTES, "x") } },
    agent: { budget: { steps: 1000 } },
  });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  const { log, feed, tasks, readModelStore } = api.app.core;
  const { revision } = await api.task(id);
  const stored = await storedEvents(log, taskStream(id));
  expect(stored).toHaveLength(revision + 1);
  expect(totalSizeOf(stored.slice(0, PAGE_EVENTS - 1))).toBeGreaterThan(PAGE_BYTES);

  expect((await tasks.load(id, Infinity, true)).task.revision).toBe(revision);

  const [followed, leaving] = [[], new AbortController()];
  onTestFinished(() => leaving.abort());
  for await (const page of feed.follow(taskStream(id), 0, leaving.signal)) if (followed.push(...page) > revision) break;
  expect(followed.map((event) => event.id)).toEqual(stored.map((event) => event.id));

  const atRevision = stored.findLast(({ type }) => type === "ToolCallSucceeded").revision;
  const forkId = await fork(api, id, { atRevision });
  await api.until(forkId, "COMPLETED");
  expect((await tasks.load(forkId, Infinity, true)).task.revision).toBe((await api.task(forkId)).revision);

  const { length } = await loggedEvents(log);
  expect(length).toBeGreaterThan(stored.length);
  expect(await readModelStore.rebuild()).toBeGreaterThanOrEqual(length);
  const verified = await verifyLog(api, { deep: true });
  expect(verified.ok).toBe(true);
  expect(verified.events).toBeGreaterThanOrEqual(length);
});
