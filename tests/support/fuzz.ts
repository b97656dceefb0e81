import fc from "fast-check";
import { SEED } from "./random-task.ts";
import { scaled } from "./scale.ts";

export const RUNS = Number(process.env.TEST_FUZZ_RUNS ?? scaled({ small: 150, full: 500 }));
export const fuzz = (arbitraries, check, numRuns = RUNS) =>
  fc.assert(
    fc.asyncProperty(...arbitraries, async (...values) => void (await check(...values))),
    { seed: SEED, numRuns },
  );

const ODD = [
  "",
  " ",
  "\n",
  "\r\n",
  "\0",
  "\ud83d",
  "\uFEFF",
  "中",
  "😀",
  "-",
  ".",
  ",",
  '"',
  "\\",
  "0",
  "1",
  "31",
  "99",
  "1e309",
  "9".repeat(20),
  "__proto__",
];
/** Text made of the pieces that a parser knows, and of odd ones. */
export const textOf = (...pieces) =>
  fc
    .array(
      fc.oneof(
        { weight: 3, arbitrary: fc.constantFrom(...pieces) },
        fc.constantFrom(...ODD),
        fc.string({ unit: "binary", maxLength: 3 }),
      ),
      { maxLength: 8 },
    )
    .map((parts) => parts.join(""));
