import { join } from "node:path";
import { describe, expect, inject, test, vi } from "vitest";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { launch } from "../../support/app.ts";
import { verifyLog } from "../../support/audit.ts";
import { restored } from "../../support/backups.ts";
import { waitingCalls } from "../../support/cautions.ts";
import { fork } from "../../support/forks.ts";
import { backUpLog } from "../../support/keep-log.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { deliver, onTrigger, runsOf, SECRET } from "../../support/triggers.ts";

const WAIT = asks(["wait_for_signal", { name: "go" }]);
const TOLD = { caution: expect.stringContaining("restored from a backup") };

function paying(turns, { pay = {}, agent = {}, ...more } = {}) {
  return {
    model: scripted(...turns, "Done."),
    tools: { pay: { run: vi.fn(() => "Paid."), ...pay } },
    agent: { tools: ["pay", "wait_for_signal"], ...agent },
    ...more,
  };
}

/** Gives the function that stops the server, restores its log as it is now, and starts on that. */
async function backUp(api, parts, options) {
  const file = join(scratchFolder(), "all.backup");
  await backUpLog(api.stores, file);
  return async () => {
    await api.app.stop();
    return launch(parts, await restored(file), options);
  };
}

describe.runIf(inject("log") === "postgres")("after perdure restore", () => {
  test("a task that was asleep does not pay again unasked, nor does its fork, and a new task is not held", async () => {
    const parts = paying([WAIT, asks("pay")]);
    const before = await launch(parts);
    const id = await before.start({ subject: "ana" });
    await before.until(id, "SIGNAL");
    const restore = await backUp(before, parts);
    await before.signal(id, "go");
    await before.until(id, "COMPLETED");

    const api = await restore();
    const [forked, fresh] = [await fork(api, id, { tools: "LIVE", atRevision: 0 }), await api.start()];
    for (const task of [id, forked, fresh]) await api.signal(task, "go");
    await api.until(fresh, "COMPLETED");
    const held = await waitingCalls(api, 2);
    expect(held).toMatchObject([TOLD, TOLD]);
    expect(parts.tools.pay.run.mock.calls.map(([, { taskId }]) => taskId)).toEqual([id, fresh]);

    await api.app.stop();
    await sql(api.stores.DATABASE_URL, "drop schema perdure_read cascade");
    const rebuilt = await launch(parts, api.stores);
    expect(await waitingCalls(rebuilt, 2)).toEqual(held);
    await rebuilt.approve(`${id}.2.0`);
    await rebuilt.until(id, "COMPLETED");
    expect((await verifyLog(rebuilt, { deep: true })).ok).toBe(true);
  });

  test("a call that was waiting for approval says so at once, and its earlier approvals are void", async () => {
    const parts = paying([asks("pay")], { pay: { approval: { approvers: 2 } } });
    const before = await launch(parts);
    const id = await before.start();
    await before.approve((await waitingCalls(before))[0].id);
    const api = await (await backUp(before, parts))();
    expect(await api.calls(id)).toMatchObject([{ version: 2, approvals: [] }]);
    expect(await waitingCalls(api)).toMatchObject([TOLD]);
    for (const token of ["admin", "approver"]) await api.as(token).approve(`${id}.1.0`, { version: 2 });
    await api.until(id, "COMPLETED");
  });

  test("a later child, a run that the task's end fires, and the undo of a finished task wait too", async () => {
    const payer = { instructions: "Pay.", model: "payer", tools: ["pay"] };
    const parts = paying([WAIT, asks(["delegate", { agent: "payer", goal: "Pay." }])], {
      pay: { compensate: vi.fn(() => "Taken back.") },
      agent: { delegates: ["payer"] },
      agents: { payer },
      models: { payer: scripted(asks("pay"), "Done.") },
      triggers: { next: { agent: "payer", goal: "Pay.", after: { agent: "agent" } } },
    });
    const before = await launch(parts);
    const [id, finished] = [await before.start(), await before.start({ agent: "payer" })];
    await Promise.all([before.until(id, "SIGNAL"), before.until(finished, "COMPLETED")]);
    const api = await (await backUp(before, parts))();

    await api.signal(id, "go");
    const [ofChild] = await waitingCalls(api);
    expect(ofChild).toMatchObject({ ...TOLD, task: { agent: "payer" } });
    await api.deny(ofChild.id);
    await api.compensate(finished);
    expect(await waitingCalls(api, 2)).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ ...TOLD, id: `${finished}.1.0.undo1` }),
        expect.objectContaining({ ...TOLD, task: expect.objectContaining({ trigger: "next" }) }),
      ]),
    );
    expect(parts.tools.pay.run).toHaveBeenCalledTimes(1);
    expect(parts.tools.pay.compensate).not.toHaveBeenCalled();
  });

  test("so do a follow-up, a delivery and the instants that a schedule fires again, but no later ones", async () => {
    const clock = { now: Date.parse("2031-01-01T00:30:00Z") };
    const options = { clock: { ...SYSTEM_CLOCK, now: () => clock.now } };
    const remind = asks(["add_follow_up", { text: "Pay.", due: "1h" }]);
    const parts = paying([({ messages }) => (messages[1].content.startsWith("Remind") ? remind : asks("pay"))], {
      agent: { tools: ["pay", "add_follow_up"] },
      triggers: {
        hourly: { agent: "agent", goal: "Pay.", cron: "0 * * * *", missed: "all", overlap: "allow" },
        hook: { agent: "agent", goal: "Pay.", webhook: { secret: SECRET } },
      },
    });
    const before = await launch(parts, undefined, options);
    await before.until(await before.start({ goal: "Remind yourself." }), "COMPLETED");
    await expect.poll(() => onTrigger(before, "pause", "hook")).toEqual({ paused: true });
    await deliver(before, "hook", "old", {}, { at: new Date(clock.now) });
    const restore = await backUp(before, parts, options);
    await before.app.stop();

    clock.now = Date.parse("2031-01-01T02:30:00Z");
    const api = await restore();
    await onTrigger(api, "resume", "hook");
    const held = await waitingCalls(api, 4);
    expect(held.map(({ task }) => task.trigger).sort()).toEqual(["hook", "hourly", "hourly", null]);
    expect(parts.tools.pay.run).not.toHaveBeenCalled();

    clock.now = Date.parse("2031-01-01T03:00:00Z");
    await api.until((await deliver(api, "hook", "new", {}, { at: new Date(clock.now) })).taskId, "COMPLETED");
    await expect.poll(async () => (await runsOf(api, "hourly"))[2]?.status).toBe("COMPLETED");
  });
});

const COPY_ROWS =
  "with copied as (delete from perdure_ops.bookmarks returning *) insert into perdure_ops.bookmarks select * from copied";

test.each([
  ["its rows are loaded from a dump", true, (url) => sql(url, COPY_ROWS), {}],
  ["it is started with --reset-read-models", true, () => {}, { resetReadModels: true }],
  [
    "it is only vacuumed and started again",
    false,
    (url) => sql(url, "vacuum (full, freeze) perdure_ops.bookmarks"),
    {},
  ],
])("when %s, a database counts as restored: %s", async (_name, isRestored, change, options) => {
  const parts = paying([WAIT, asks("pay")]);
  const before = await launch(parts);
  const id = await before.start();
  await before.until(id, "SIGNAL");
  await before.app.stop();
  await change(before.stores.DATABASE_URL);
  const api = await launch(parts, before.stores, options);
  await api.signal(id, "go");
  await api.until(id, isRestored ? "APPROVAL" : "COMPLETED");
  expect(parts.tools.pay.run).toHaveBeenCalledTimes(isRestored ? 0 : 1);
});
