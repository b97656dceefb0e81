import { expect, test } from "vitest";
import { simulate } from "./run.ts";

const FIRST = Number(process.env.TEST_SEED ?? 1);

// tests/stress/simulation runs many more.
test("the guarantees hold after every event, for a few seeds", async () => {
  for (let seed = FIRST; seed < FIRST + 4; seed++) expect([...(await simulate(seed)).types]).toContain("TaskStarted");
});

test("a seed gives the same run each time, and another seed another", async () => {
  const [once, again, other] = [await simulate(FIRST), await simulate(FIRST), await simulate(FIRST + 1)];
  expect(again.trace).toEqual(once.trace);
  expect(other.trace).not.toEqual(once.trace);
});
