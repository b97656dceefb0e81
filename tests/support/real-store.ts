import { inject, test } from "vitest";

/**
 * For a test in a `stores` folder whose subject lies above `Log`. It runs on Postgres and on a real EventStoreDB, and
 * not against the gRPC double, where it would show nothing new.
 */
export const onRealStore = test.runIf(inject("log") === "postgres" || Boolean(process.env.TEST_EVENTSTORE_URL));
