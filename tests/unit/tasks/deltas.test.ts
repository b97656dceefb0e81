import { expect, test } from "vitest";
import { NO_REDACTION } from "../../../src/domain/redaction/redaction.ts";
import { Deltas } from "../../../src/runtime/agent/deltas.ts";
import { Topics } from "../../../src/runtime/core/topics.ts";
import { VirtualClock } from "../../support/virtual-clock.ts";

/** A worker's process and two others, on a bus that the test can make lose its pieces. */
function processes() {
  const [topics, clock] = [new Topics(), new VirtualClock()];
  const wire = { isDown: false, sent: "" };
  const publish = (topic, payload) => {
    wire.sent += payload.text ?? "";
    if (!wire.isDown) topics.emit(topic, payload);
  };
  const [worker, first, second] = [0, 1, 2].map(() => new Deltas({ publish, on: topics.on.bind(topics) }, clock));
  return { wire, clock, first, second, begin: (revision) => worker.writer("task", revision, NO_REDACTION) };
}

test("a draft goes on the bus only once somebody follows, and whoever joins gets the text so far", () => {
  const { wire, first, second, begin } = processes();
  const writer = begin(2);
  writer.write("😀".repeat(700));
  expect(wire.sent).toBe("");
  const early = first.follow("task", () => {});
  writer.write(" and more");
  const late = second.follow("task", () => {});
  writer.write(".");
  expect([early.draft.text, late.draft.text]).toEqual(Array(2).fill(`${"😀".repeat(700)} and more.`));
});

test("a piece that the bus loses is sent again, at the next piece or within seconds", async () => {
  const { wire, clock, first, begin } = processes();
  const { draft } = first.follow("task", () => {});
  const writer = begin(2);
  const lose = (text) => {
    wire.isDown = true;
    writer.write(text);
    wire.isDown = false;
  };
  lose("a");
  writer.write("b");
  expect(draft.text).toBe("ab");
  lose("c");
  await clock.advance(3000);
  expect(draft.text).toBe("abc");
});

test("a later attempt takes the place of an earlier one, whose worker may still be writing", () => {
  const { first, second, begin } = processes();
  const { draft } = first.follow("task", () => {});
  const [stale, current] = [begin(2), begin(5)];
  stale.write("Old");
  current.write("New");
  stale.write(" text");
  expect(draft).toMatchObject({ revision: 5, text: "New" });
  for (const writer of [stale, current]) writer.close();
  expect(second.follow("task", () => {}).draft.text).toBe("");
});
