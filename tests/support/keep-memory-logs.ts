import { afterEach } from "vitest";
import { DataFolder } from "../../src/infra/core/data-folder.ts";
import { Teardown } from "../../src/infra/core/teardown.ts";
import { DEPLOYMENT, insertOwners, lookupOf, rowOf } from "../../src/infra/stores/postgres/owner-rows.ts";
import { openStorage } from "../../src/infra/stores/storage.ts";
import { MemoryCluster } from "./in-memory.ts";
import { keepLog } from "./keep-log.ts";
import { postgresStores, scratchFolder } from "./scratch.ts";

// A setup file of tests/runtime under `npm run freeze`. It leaves each in-memory log as a backup, as tests/e2e does.

const clusters = [];
MemoryCluster.onCreate = (cluster) => clusters.push(cluster);

afterEach(async () => {
  for (const cluster of clusters.splice(0)) await keepLog(await copyToPostgres(cluster));
});

/** Gives the variables of a scratch database that holds the cluster's keys, and its events byte for byte. */
async function copyToPostgres({ store, keyring }) {
  const stores = await postgresStores();
  const master = Buffer.from(stores.PERDURE_MASTER_KEY, "base64");
  const lookupFor = (owner) =>
    owner === keyring.deployment ? DEPLOYMENT : owner.name === null ? owner.ref : lookupOf(master, owner.name);
  const teardown = new Teardown();
  try {
    const target = await openStorage(stores, new DataFolder(scratchFolder()), teardown);
    await target.database.query("delete from perdure_keys.subjects where lookup = $1", [DEPLOYMENT]);
    await insertOwners(
      target.database,
      keyring.owners().map((owner) => rowOf(master, owner, lookupFor(owner))),
    );
    for (const event of store.events()) await target.store.append(event.stream, event.revision - 1, [event]);
  } finally {
    await teardown.run();
  }
  return stores;
}
