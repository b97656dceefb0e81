import { defineConfig } from "vitest/config";
import { LongestFirst } from "./tests/support/sequencer.ts";

const hasRealEventStore = Boolean(process.env.TEST_EVENTSTORE_URL);

/**
 * The whole run takes the product from the build, which Node.js loads itself. That spares each worker the transform, and
 * each call across modules a getter.
 */
const FROM_THE_BUILD = process.env.TEST_ALL
  ? [{ find: /^(?:\.\.\/)+src\/(.*)\.ts$/, replacement: `${import.meta.dirname}/dist/$1.js` }]
  : [];

/** In the whole run, most code is hot for too short a time to repay its optimisation. */
const OPTIMISING_LATE = process.env.TEST_ALL ? ["--interrupt-budget=2000000"] : [];

const project = (name, paths, { round = 1, ...more } = {}) => ({
  // One copy of graphql for the tests and for the packages that Node loads itself.
  resolve: { alias: [{ find: /^graphql$/, replacement: "graphql/index.js" }, ...FROM_THE_BUILD] },
  test: {
    name,
    include: paths.map((path) => (path.endsWith(".ts") ? `tests/${path}` : `tests/${path}/**/*.test.ts`)),
    // Some tests rely on this being no longer than the product's own deadlines. One that does much work sets its own.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 4,
    // The workers already fill the cores, so helper threads for garbage only add work.
    execArgv: ["--max-semi-space-size=32", "--single-threaded-gc", ...OPTIMISING_LATE],
    isolate: false,
    server: { deps: { external: [/\/dist\/.*\.js$/] } },
    experimental: { fsModuleCache: true },
    expect: { poll: { timeout: 20_000, interval: 50 }, requireAssertions: true },
    sequence: { groupOrder: round },
    ...more,
  },
});

/** These tests get a Postgres server, and keep their log in the store that is named. For `scale`, see tests/support/scale.ts. */
const logIn = (log, scale = "small", more = {}) => ({
  globalSetup: "tests/support/global-setup.ts",
  provide: { log, scale, ...more },
});
/** A later round starts when the earlier ones have ended. */
const alone = (round) => ({ round, maxWorkers: 1 });
/** These keep a core busy each, and a third worker would only load the code once more. They go first, as they are quick. */
const NEVER_WAITING = { round: 0, maxWorkers: 2 };
/** For tests that restart the event store, which the others share if it is a real one. */
const restarting = (scale) => ({ ...logIn("eventstore", scale), ...(hasRealEventStore && alone(2)) });

// `npm test` runs the whole product on a real EventStoreDB. Against the gRPC double it tests only the store's contract,
// and the rest is left to `npm run test:stress`.
const ON_A_REAL_EVENTSTORE = hasRealEventStore ? ["e2e/{stores,eventstoredb,api,models,tasks}"] : [];
const ON_THE_DOUBLE = hasRealEventStore ? [] : ["e2e/{stores,eventstoredb}"];
const WHOLE_ON_EVENTSTORE = hasRealEventStore || process.env.TEST_WHOLE_SEEDS ? ["stress/whole"] : [];
/** To stay within 15 minutes, `.ci/run` leaves out these, and the second run of the stores' tests on the double. */
const isShort = process.env.TEST_ALL === "short";
const LEFT_TO_THE_FULL_RUN = isShort ? ["tests/stress/{archive,console,load,sweeps,triggers}/**"] : [];
const OF_EACH_STORE = `${isShort && !hasRealEventStore ? "contract" : "*"}/{stores,eventstoredb}`;
const ALL_ON_EVENTSTORE = [OF_EACH_STORE, ...ON_A_REAL_EVENTSTORE, ...WHOLE_ON_EVENTSTORE];
const RESTARTS = ["stress/chaos", "e2e/store-restart"];
/** Under `npm run freeze`, each in-memory log is copied into Postgres and backed up. */
const KEEPING_LOGS = process.env.TEST_KEEP_LOGS
  ? { ...logIn("postgres"), setupFiles: "tests/support/keep-memory-logs.ts" }
  : {};

const QUICK = [
  project("unit", ["unit"], NEVER_WAITING),
  project("runtime", ["runtime"], { ...NEVER_WAITING, ...KEEPING_LOGS }),
  project("postgres", ["contract", "e2e"], {
    ...logIn("postgres"),
    exclude: ["tests/*/{eventstoredb,store-restart}/**"],
  }),
  project("eventstore", ["contract/{stores,eventstoredb}", ...ON_A_REAL_EVENTSTORE], {
    ...logIn("eventstore"),
    exclude: hasRealEventStore ? [] : ["tests/contract/stores/read-models.scaled.test.ts"],
  }),
  project("store-restart", hasRealEventStore ? ["e2e/store-restart"] : [], restarting("small")),
];

/**
 * The same files at the same size, and those of the stress tests. A worker serves one project, and takes many seconds to load the code and
 * warm up, so these are as few as can be. They start in the order of their names.
 */
const WITH_STRESS = [
  project("all-eventstore", [...ALL_ON_EVENTSTORE, ...(hasRealEventStore ? [] : RESTARTS)], logIn("eventstore")),
  project("all-memory", ["unit", "runtime", "stress/simulation"]),
  project("all-postgres", ["contract", "e2e", "stress"], {
    ...logIn("postgres"),
    exclude: [
      "tests/*/{eventstoredb,store-restart}/**",
      "tests/stress/{chaos,measure,simulation}/**",
      ...LEFT_TO_THE_FULL_RUN,
    ],
  }),
  project("all-restarts", hasRealEventStore ? RESTARTS : [], restarting("small")),
];

export default defineConfig({
  test: {
    sequence: { sequencer: LongestFirst },
    projects: [
      ...(process.env.TEST_ALL ? WITH_STRESS : QUICK),

      project("stress-postgres", ["stress", "**/*.scaled.test.ts"], {
        ...logIn("postgres", "full"),
        exclude: ["tests/stress/{chaos,measure}/**", "tests/e2e/store-restart/**"],
      }),
      project(
        "stress-eventstore",
        ["*/stores/*.scaled.test.ts", "stress/stores", ...ON_THE_DOUBLE, ...WHOLE_ON_EVENTSTORE],
        logIn("eventstore", "full"),
      ),
      project("stress-chaos", RESTARTS, restarting("full")),

      project("measure", ["stress/measure"], { ...logIn("eventstore", "full", { measures: true }), ...alone(3) }),

      project("install", ["install"], { ...logIn("postgres"), ...alone(3) }),
      // A model on a small machine reads a few tokens a second.
      project("live", ["live"], { ...logIn("postgres"), ...alone(3), testTimeout: 1_200_000 }),
      project("freeze", ["release"], { ...logIn("postgres"), ...alone(3) }),
    ],
  },
});
