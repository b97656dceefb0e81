import { expect, test } from "vitest";
import { simulate } from "../../runtime/simulation/run.ts";

const FIRST = Number(process.env.TEST_SEED ?? 1);
const SEEDS = Number(process.env.TEST_SEEDS ?? 200);

test(`the guarantees hold after every event, for ${SEEDS} seeds`, { timeout: 60_000 + SEEDS * 2000 }, async () => {
  const met = new Set();
  for (let seed = FIRST; seed < FIRST + SEEDS; seed++) {
    const { faults, types } = await simulate(seed);
    for (const each of [...faults, ...types]) met.add(each);
  }
  const faults = ["crash", "freeze", "conflict", "lost request", "lost reply", "failed model", "failed tool"];
  const outcomes = [
    "ToolCallDoubted",
    "ToolCallInterrupted",
    "ToolCallPostponed",
    "LateOutcomeArrived",
    "ChildEnded",
    "ChildRecalled",
    "WaitAnswered",
    "BudgetRaised",
  ];
  expect([...met]).toEqual(expect.arrayContaining(SEEDS < 100 ? ["TaskStarted"] : [...faults, ...outcomes]));
});
