import { randomUUID } from "node:crypto";
import { expect, onTestFinished } from "vitest";
import { PROJECTIONS } from "../../src/app/features.ts";
import { sha256 } from "../../src/domain/core/digest.ts";
import { DOMAIN } from "../../src/domain/features.ts";
import { DataFolder } from "../../src/infra/core/data-folder.ts";
import { Teardown } from "../../src/infra/core/teardown.ts";
import { openStorage } from "../../src/infra/stores/storage.ts";
import { SYSTEM_CLOCK } from "../../src/runtime/core/clock.ts";
import { Log } from "../../src/runtime/log/log.ts";
import { scratchFolder, scratchStores } from "./scratch.ts";
import { sqlEach } from "./sql.ts";

/** The stores and the log over them, with no worker or API. */
export async function openLog(given = undefined) {
  const stores = given ?? (await scratchStores());
  const teardown = new Teardown();
  const folder = new DataFolder(scratchFolder());
  onTestFinished(teardown.run);
  const storage = await openStorage(stores, folder, teardown);
  return { ...storage, stores, log: new Log(DOMAIN, storage.store, storage.keyring, SYSTEM_CLOCK) };
}

/** Bytes for a store, which does not look into them. */
export function rawEvent(text = "event", content = null) {
  const header = Buffer.from(JSON.stringify({ text }));
  return { id: randomUUID(), type: "Happened", header, hash: sha256(header), content };
}

/** Every event of a stream, as it is stored. */
export async function storedEvents(log, stream) {
  const events = [];
  for await (const page of log.storedPages(stream)) events.push(...page);
  return events;
}

/** Every event of a log, after that position. */
export async function loggedEvents(log, after = undefined) {
  const events = [];
  for await (const event of log.allEvents(after)) events.push(event);
  return events;
}

export function readModelRows({ DATABASE_URL }) {
  return sqlEach(
    DATABASE_URL,
    PROJECTIONS.map(({ name }) => `select * from perdure_read.${name} order by 1`),
  );
}

/** The rows once the log is sealed and projected, so that no later seal adds to them. */
export async function settledRows(api, stores = api.stores) {
  await api.query("mutation { sealLog { number } }");
  const caughtUp = async () => (await api.query("{ readModels { caughtUp } }")).readModels.every((it) => it.caughtUp);
  await expect.poll(caughtUp).toBe(true);
  return readModelRows(stores);
}

/** Collects what a store's subscription gives, until the test ends. */
export function collect(store, after) {
  const seen = [];
  const leaving = new AbortController();
  const running = (async () => {
    for await (const events of store.subscribe(after, leaving.signal)) seen.push(...events);
  })();
  onTestFinished(() => {
    leaving.abort();
    return running;
  });
  return seen;
}
