import { expect, test } from "vitest";
import { Run } from "./run.ts";

/** The short form. `npm run test:whole` passes the long one. */
const SEEDS = JSON.parse(process.env.TEST_WHOLE_SEEDS ?? "null") ?? [3, 11];

test.for(SEEDS)(
  "the guarantees hold in a random mix of every feature, for seed %i",
  { timeout: 300_000 },
  async (seed, { onTestFailed }) => {
    const run = new Run(seed);
    onTestFailed(() => console.log(`The moves of seed ${seed}: ${run.story.join("; ")}.`));
    await run.play();
    const failures = await run.check();
    expect(failures.length, failures.join("\n")).toBe(0);
  },
);
