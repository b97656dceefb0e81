import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { launch } from "../../support/app.ts";
import { sealLog, verifyLog } from "../../support/audit.ts";
import { restored } from "../../support/backups.ts";
import { backUpLog } from "../../support/keep-log.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";

test.runIf(inject("log") === "postgres")(
  "after a restore, a kept seal tells which events are lost, also when its signing key is lost with them",
  async () => {
    const clock = { now: Date.parse("2031-01-01T00:00:00Z") };
    const parts = { model: scripted("Done.") };
    const options = { roles: ["api"], clock: { ...SYSTEM_CLOCK, now: () => clock.now } };
    const file = join(scratchFolder(), "before.backup");
    const api = await launch(parts, undefined, options);
    await api.start();
    const held = await sealLog(api);
    await backUpLog(api.stores, file);

    clock.now = Date.parse("2031-01-02T00:00:00Z");
    await api.query("mutation { rotateSigningKey { id } }");
    await api.start();
    const lost = await sealLog(api);

    clock.now = Date.parse("2031-01-03T00:00:00Z");
    const later = await launch(parts, await restored(file), options);
    await later.start();
    const problemsWith = async (anchor) => (await verifyLog(later, { anchor })).problems.map(({ message }) => message);
    const report = new RegExp(`${lost.at}.*rolled back.*after ${held.at} and up to that seal are lost.*${lost.key}`);
    expect(await problemsWith(lost)).toEqual([expect.stringMatching(report)]);
    await sealLog(later);
    expect(await problemsWith(lost)).toEqual([expect.stringMatching(report)]);
    expect(await problemsWith(held)).toEqual([]);
    expect(await problemsWith({ ...held, root: lost.root })).toEqual([expect.stringContaining("is not valid")]);
  },
);
