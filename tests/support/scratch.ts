import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inject, onTestFinished } from "vitest";
import { migratedDatabase } from "./databases.ts";
import { GrpcDouble } from "./grpc-double.ts";
import { faultyProxy } from "./proxy.ts";
import { isStressTest } from "./scale.ts";

/** A double serves one worker, since a log reads past all that others write to its server. Each test gets a namespace. */
const EVENT_STORE_URL = process.env.TEST_EVENTSTORE_URL ?? (await new GrpcDouble().start()).url;

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "perdure-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 10 }));
  return folder;
}

export { scratchDatabase } from "./databases.ts";

const storesFor = async (log) => ({
  DATABASE_URL: await migratedDatabase(log),
  PERDURE_MASTER_KEY: randomBytes(32).toString("base64"),
  // A connection costs Postgres more than a short test's queries do. The stress tests keep the default.
  ...(!isStressTest() && { DATABASE_POOL_SIZE: "3" }),
});

/** The variables that point a server at empty stores, with the log in Postgres. */
export const postgresStores = () => storesFor("postgres");

/** The same with the log in EventStoreDB: in a namespace of the shared server, or else where `variables` say. */
export const eventStoreStores = async (variables = eventStoreVariables()) => ({
  ...(await storesFor("eventstore")),
  ...variables,
});

export function eventStoreVariables() {
  return { EVENTSTORE_URL: EVENT_STORE_URL, EVENTSTORE_NAMESPACE: `test_${randomBytes(6).toString("hex")}` };
}

/** Empty stores, with the log where this project of the test run keeps it. */
export const scratchStores = () => (inject("log") === "eventstore" ? eventStoreStores() : postgresStores());

/** Those stores, or empty ones, with the log reached through a proxy that the test controls. */
export async function proxiedStores(given = undefined) {
  const direct = given ?? (await scratchStores());
  const variable = direct.EVENTSTORE_URL ? "EVENTSTORE_URL" : "DATABASE_URL";
  const proxy = await faultyProxy(direct[variable]);
  return { direct, proxy, stores: { ...direct, [variable]: proxy.url } };
}

/** Whether a proxy can see appends in what is sent to the log, which it cannot under TLS. */
export const LOG_IS_IN_CLEAR = inject("log") === "postgres" || EVENT_STORE_URL.includes("tls=false");
