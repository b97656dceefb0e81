import { inject } from "vitest";

/**
 * For a `*.scaled.test.ts` file, which runs twice: small in `npm test`, to show that the behaviour holds, and at full
 * size in `npm run test:stress`, to show that it holds under load.
 */
export const scaled = ({ small, full }) => (inject("scale") === "full" ? full : small);
