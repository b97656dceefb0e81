import { expect, inject } from "vitest";

/**
 * For a `*.scaled.test.ts` file, which runs small in `npm test`, to show that the behaviour holds, and at full size in
 * `npm run test:stress`, to show that it holds under load.
 */
export const scaled = ({ small, full }) => (inject("scale") === "full" ? full : small);

/** Whether the running test is in `tests/stress`, or is a scaled one at full size. */
export const isStressTest = () =>
  /tests\/stress\//.test(expect.getState().testPath) ||
  (inject("scale") === "full" && /\.scaled\./.test(expect.getState().testPath));
