import { join } from "node:path";
import { expect, test } from "vitest";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { launch } from "../../support/app.ts";
import { archiveLog, bytesOfLog, filesIn, hotEvents } from "../../support/archive.ts";
import { sealLog, verifyLog } from "../../support/audit.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { holdsAppend } from "../../support/proxy.ts";
import { postgresStores, proxiedStores, scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";

const configOf = (audit) => `
export default {
  models: { default: { complete: async () => ({}) } },
  agents: { agent: { instructions: "Wait." } },
  archive: { to: "archive", after: "0s" },
  audit: ${JSON.stringify(audit)},
  auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
};`;

/** The statements that the server dies before. */
const STAGES = {
  begun: (bytes) => bytes.includes("insert into perdure_ops.archive_uploads"),
  "written and checked": (bytes) => bytes.includes("update perdure_ops.archive_uploads set revision"),
  "about to be logged": (bytes) => holdsAppend(bytes, "SegmentArchived"),
  logged: (bytes) => bytes.includes("insert into perdure_ops.archive_pieces"),
  listed: (bytes) => bytes.includes("update perdure_log.appends set types"),
  "removed from the hot store": (bytes) => bytes.includes("set finished = true"),
};
const DISPOSAL_STAGES = {
  "decided on": (bytes) => holdsAppend(bytes, "SegmentDisposed"),
  "logged and listed": (bytes) => bytes.includes("delete from perdure_log.appends\n"),
  "gone from the hot store": (bytes) => bytes.includes("delete from perdure_files.holdings"),
};

test("killed at each stage of archiving and of disposal, a server loses nothing and doubles nothing", {
  timeout: 180_000,
}, async () => {
  const folder = writeConfig(scratchFolder(), configOf({}));
  const to = join(folder, "archive");
  const { direct, stores, proxy } = await proxiedStores(await postgresStores());
  const parts = { model: scripted("Done."), archive: { to, after: "0s" } };
  const api = await launch(parts, direct, { roles: ["api", "worker", "projector"] });
  const finished = async () => (await api.until(await api.start(), "COMPLETED")).id;
  async function killedAt(isStage) {
    const server = await serve(folder, stores, ["--roles", "api"]);
    proxy.onRequest = (bytes, link) => {
      if (!isStage(bytes)) return true;
      link.silent = server.child.kill("SIGKILL");
      link.close();
      proxy.cut();
      return false;
    };
    await expect(archiveLog(server.api)).rejects.toThrow();
    expect(await server.exited).toBe("SIGKILL");
    proxy.onRequest = undefined;
  }
  const totals = async () => (await api.query("{ archive { segments streams } }")).archive;

  for (const [done, isStage] of Object.values(STAGES).entries()) {
    const id = await finished();
    const head = await api.app.core.log.head();
    const before = await bytesOfLog(api, head);
    await killedAt(isStage);
    expect(await bytesOfLog(api, head)).toEqual(before);
    await archiveLog(api);
    expect(await bytesOfLog(api, head)).toEqual(before);
    expect(await hotEvents(api, taskStream(id))).toBe(0);
    expect([await totals(), filesIn(to).length]).toEqual([{ segments: done + 1, streams: done + 1 }, 2 * (done + 1)]);
  }

  writeConfig(folder, configOf({ disposeAfter: "0s" }));
  for (const isStage of Object.values(DISPOSAL_STAGES)) {
    await killedAt(isStage);
    expect(await verifyLog(api)).toMatchObject({ problems: [] });
  }
  await archiveLog(api);
  await sealLog(api);
  expect([await totals(), filesIn(to)]).toEqual([{ segments: 0, streams: 0 }, []]);
  expect(await verifyLog(api, { deep: true })).toMatchObject({ problems: [] });
});
