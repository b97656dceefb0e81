import { expect, test } from "vitest";
import { equalJson } from "../../../src/domain/core/json.ts";
import { recordOutcome } from "../../../src/domain/task/call-attempts.ts";
import { FailedRuns } from "../../../src/runtime/worker/failed-runs.ts";
import { times } from "../../support/async.ts";
import { admitted, after, claimed, given, modelAskedFor, modelRequested, ran } from "../../support/given.ts";

test.each([
  ["lookup", "FAILED"],
  ["save", "IN_DOUBT"],
])("a call to %s that is cut off again and again waits longer each time, and ends as %s", (tool, status) => {
  const story = given(claimed(), modelAskedFor(tool));
  const waits = [];
  const outcome = { kind: "unknown", cause: "abort", message: "The worker is shutting down." };
  for (let attempt = 1; attempt <= 100 && story.call("1.0").status === "PENDING"; attempt++) {
    const [event] = story
      .and(after(30_000), admitted("1.0"))
      .apply(recordOutcome({ call: "1.0", attempt, outcome, retries: 0 }));
    waits.push(event.data.retryInMs);
  }
  expect(waits).toEqual([250, 500, 1000, 2000, 4000, 8000, 16_000, ...times(12, () => 30_000), undefined]);
  expect(story.call("1.0").status).toBe(status);
});

test("a task whose runs throw is left alone for longer each time, until one goes well", () => {
  let now = 0;
  const runs = new FailedRuns({ now: () => now });
  const waitingAfter = (ms) => {
    now += ms;
    return runs.waiting();
  };
  runs.add("a");
  expect([waitingAfter(249), waitingAfter(1)]).toEqual([["a"], []]);
  runs.add("a");
  expect(waitingAfter(499)).toEqual(["a"]);
  runs.clear("a");
  expect(waitingAfter(0)).toEqual([]);
});

test("a large result is written as text once, however often a request quotes it", () => {
  let reads = 0;
  const get = () => {
    reads++;
    return "word ".repeat(20_000);
  };
  const result = Object.defineProperty({}, "text", { enumerable: true, get });
  const story = given(claimed(), ran("lookup", result), modelRequested());
  expect(story.request.messages.at(-1).content).toContain("of 100011 bytes are shown");
  expect(reads).toBe(1);
});

test("results are equal whatever the order of their keys, and differ by any part", () => {
  const result = { a: [1, { b: null }], c: "d" };
  const others = [
    { c: "d", a: [1, { b: null }] },
    { a: [1, {}], c: "d" },
    { a: { 0: 1, 1: { b: null } }, c: "d" },
    { a: [1, { b: null }] },
  ];
  expect(others.map((other) => equalJson(result, other))).toEqual([true, false, false, false]);
});
