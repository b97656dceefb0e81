import { defineConfig } from "vitest/config";

export default defineConfig({
  // One copy of graphql for the tests and for the packages that Node loads itself.
  resolve: { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }] },
  test: {
    include: ["tests/**/*.test.ts"],
    globalSetup: "tests/support/global-setup.ts",
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    isolate: false,
    expect: { poll: { timeout: 20_000, interval: 20 }, requireAssertions: true },
  },
});
