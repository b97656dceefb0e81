import { defineConfig } from "vitest/config";

// One copy of graphql for the tests and for the packages that Node loads itself.
const resolve = { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }] };

const shared = {
  testTimeout: 60_000,
  hookTimeout: 60_000,
  maxWorkers: 3,
  isolate: false,
  expect: { poll: { timeout: 20_000, interval: 20 }, requireAssertions: true },
};

/** `log` says where the tests of a project keep their log. Projects of a later round wait for the earlier rounds. */
const project = (name, log, round, test) => ({
  resolve,
  test: { ...shared, name, provide: { log }, sequence: { groupOrder: round }, ...test },
});

export default defineConfig({
  test: {
    globalSetup: "tests/support/global-setup.ts",
    projects: [
      project("postgres", "postgres", 0, {
        include: ["tests/**/*.test.ts"],
        exclude: ["tests/{eventstore,faults,measure,install}/**"],
      }),
      project("eventstore", "eventstore", 0, {
        include: [
          "tests/{api,eventstore}/*.test.ts",
          "tests/*/{envelope,read-models,crashes,trajectories,tampering}.test.ts",
        ],
        // What these test does not depend on the store, so a double would add only time.
        exclude: process.env.TEST_EVENTSTORE_URL
          ? []
          : ["tests/*/{access,limits,models,steering,versions,trajectories,saved-folds}.test.ts"],
      }),
      // These restart the servers that the others share.
      project("faults", "eventstore", 1, { include: ["tests/faults/*.test.ts"], maxWorkers: 1 }),
      project("install", "postgres", 2, { include: ["tests/install/*.test.ts"], maxWorkers: 1 }),
      project("measure", "eventstore", 2, { include: ["tests/measure/*.test.ts"], maxWorkers: 1 }),
    ],
  },
});
