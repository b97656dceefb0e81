import { expect, test } from "vitest";
import { examine } from "../../../src/app.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith } from "../../support/app.ts";
import { dumpOf, erase, eventsWhere, exported, verifyLog } from "../../support/audit.ts";
import { metricsOf } from "../../support/cluster.ts";
import { damagedStreams, EDITS, rebuild } from "../../support/damage.ts";
import { editable, finished, isReady, listed } from "../../support/damaged-app.ts";
import { scaled } from "../../support/scale.ts";
import { scripted } from "../../support/scripted-model.ts";

const TASKS = scaled({ small: 10, full: 100 });

test(`with one damaged stream among ${TASKS}, the other ${TASKS - 1} tasks are listed, searched, erased and rebuilt, new tasks run, and the damage is reported`, {
  timeout: 180_000,
}, async () => {
  const { api, edit } = await editable();
  const all = [];
  for (let n = 0; n < TASKS; n++) all.push(await api.start({ goal: "Count the zebras.", subject: "ana" }));
  for (const id of all) await api.until(id, "COMPLETED");
  expect(await listed(api)).toEqual(all);
  const [damaged, others] = [all[0.4 * TASKS], all.toSpliced(0.4 * TASKS, 1)];
  const stream = taskStream(damaged);
  await edit(stream, 0, EDITS.header);

  const searched = async () => (await eventsWhere(api, { text: "zebras" })).map(({ taskId }) => taskId);
  expect([await listed(api), await searched()]).toEqual([others, others]);
  expect(await rebuild(api)).toEqual({ damagedStreams: 1 });
  expect([await listed(api), await searched()]).toEqual([others, others]);
  const added = await finished(api);
  expect(await isReady(api)).toBe(true);

  const problem = "the event does not match its hash";
  expect(await damagedStreams(api)).toEqual([{ stream, taskId: damaged, revision: 0, problem }]);
  await expect(api.task(damaged)).rejects.toThrow(`damaged at ${stream}`);
  expect(await (await api.post({ query: "{ tasks { totalCount pageInfo { damagedStreams } } }" })).json()).toEqual({
    data: { tasks: { totalCount: TASKS, pageInfo: { damagedStreams: 1 } } },
    extensions: { damagedStreams: 1 },
  });
  const lastLine = async (request) => (await exported(api, request)).text.trim().split("\n").at(-1);
  expect(JSON.parse(await lastLine({ what: "events" }))).toEqual({ omitted: [{ stream, revision: 0, problem }] });
  expect(await lastLine({ what: "calls", format: "csv" })).toContain(`Omitted: ${stream} is damaged`);
  expect(await metricsOf(api)).toMatchObject({ perdure_damaged_streams: 1 });
  expect(api.logged).toContainEqual(expect.objectContaining({ level: "error", stream, problem }));
  expect(await verifyLog(api)).toMatchObject({ ok: false, problems: [{ stream, revision: 0 }] });
  const config = resolveConfig(configWith({ model: scripted("Done.") }), "The test's config", api.stores);
  const { value: stores } = await examine(config, api.stores, api.folder).next();
  expect(stores).toMatchObject({ ok: false, detail: expect.stringContaining(stream) });

  expect(await erase(api, "ana")).toMatchObject({ completedAt: expect.any(String), tasks: TASKS });
  expect([await listed(api), await searched()]).toEqual([[...others, added], []]);
  expect(await dumpOf(api.stores)).not.toContain("zebras");
});
