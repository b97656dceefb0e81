import { expect, test } from "vitest";
import { waitForSlice } from "../../../src/runtime/core/slices.ts";
import { times } from "../../support/async.ts";

test("the event loop turns between any two large pieces of work", async () => {
  const order = [];
  const work = async () => {
    await waitForSlice(6_000_000);
    order.push("work");
    setImmediate(() => order.push("turn"));
  };
  await Promise.all(times(3, work));
  expect(order.slice(0, 5)).toEqual(["work", "turn", "work", "turn", "work"]);
});
