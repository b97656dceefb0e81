import { join } from "node:path";
import { expect, test } from "vitest";
import { backgroundJobs } from "../../../src/app/core/roles.ts";
import { backUp, migrateLog, restore } from "../../../src/app.ts";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { launch } from "../../support/app.ts";
import { archiveLog, archiving, filesIn, isArchived } from "../../support/archive.ts";
import { verifyLog } from "../../support/audit.ts";
import { command } from "../../support/command.ts";
import { eventStoreVariables, postgresStores, scratchDatabase, scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";

const finished = async (api) => (await api.until(await api.start({ subject: "ana" }), "COMPLETED")).id;
const hashesOf = async (api, id) => (await api.fields(id, "events { nodes { hash content } }")).events.nodes;

test("archived history opens after a restore and after a migration, and the old log's segments go in their time", async () => {
  const api = await archiving({ model: scripted("Done."), audit: { disposeAfter: "1y" } }, await postgresStores());
  const id = await finished(api);
  const before = await hashesOf(api, id);
  api.pass("31d");
  await archiveLog(api);
  const [folder, file] = [new DataFolder(scratchFolder()), join(scratchFolder(), "backup.gz")];
  await backUp(api.stores, folder, file);
  await api.app.stop();

  const restored = { ...api.stores, DATABASE_URL: await scratchDatabase() };
  await restore(restored, folder, file);
  const second = await api.another(restored);
  expect([await isArchived(second, id), await hashesOf(second, id)]).toEqual([true, before]);
  expect(await verifyLog(second, { deep: true })).toMatchObject({ problems: [] });
  await second.app.stop();

  const moved = { ...restored, ...eventStoreVariables() };
  const environment = { ...moved, EVENTSTORE_URL: "" };
  await migrateLog({ environment, folder, eventStoreUrl: moved.EVENTSTORE_URL, onProgress() {} });
  const third = await api.another(moved);
  expect([await isArchived(third, id), await hashesOf(third, id)]).toEqual([false, before]);
  expect(await archiveLog(third)).toMatchObject({ streams: 1 });
  expect([filesIn(api.to).length, await hashesOf(third, id)]).toEqual([4, before]);
  expect(await verifyLog(third, { deep: true })).toMatchObject({ problems: [] });
  api.pass("1y");
  expect(await archiveLog(third)).toMatchObject({ disposedSegments: 2 });
  expect([filesIn(api.to), (await verifyLog(third)).problems]).toEqual([[], []]);
});

test("the scheduler archives by itself, and the command does so at once and shows what is kept", async () => {
  let ahead = 0;
  const clock = { ...SYSTEM_CLOCK, elapsedMs: () => SYSTEM_CLOCK.elapsedMs() + ahead };
  const parts = { model: scripted("Done."), archive: { to: scratchFolder(), after: "0s" }, audit: { keep: "7y" } };
  const api = await launch(parts, undefined, { clock, roles: ["api", "worker", "projector"] });
  const job = backgroundJobs(api.app.core).find(({ name }) => name === "archive the log");
  const first = await finished(api);
  ahead += 30_000;
  await job.run(new AbortController().signal);
  expect(await isArchived(api, first)).toBe(true);

  await finished(api);
  const run = (...args) => command(["archive", ...args, "--url", api.url, "--token", "admin"]);
  expect((await run()).stdout).toMatch(/^Archived 5 events of 1 stream in \d{4} bytes\.\n$/);
  expect((await run("--status")).stdout).toMatch(
    /10 events in 2 segments[\s\S]*Kept for at least +7y\nDisposed of after +never/,
  );
});
