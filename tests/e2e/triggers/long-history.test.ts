import { expect, test, vi } from "vitest";
import { skipped } from "../../../src/domain/triggers/schedule.ts";
import { evolveTrigger } from "../../../src/domain/triggers/state.ts";
import { triggerStream } from "../../../src/domain/triggers/streams.ts";
import { boundSql } from "../../../src/projections/engine/binding.ts";
import { listing } from "../../../src/projections/engine/listing.ts";
import { tasksProjection } from "../../../src/projections/tasks/projection.ts";
import { taskConditions } from "../../../src/projections/tasks/queries.ts";
import { triggerViews } from "../../../src/projections/triggers/queries.ts";
import { SCHEDULER } from "../../../src/runtime/cluster/scheduler.ts";
import { triggerStreams } from "../../../src/runtime/triggers/dependencies.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { erase } from "../../support/audit.ts";
import { metered } from "../../support/plans.ts";
import { scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { runs } from "../../support/triggers.ts";

const parts = { model: scripted("Done."), triggers: runs({ daily: { every: "1d", subject: "ana" } }) };

test("a trigger with a long stream is loaded from its snapshot, which goes with its subject", async () => {
  const api = await launch(parts, undefined, { roles: ["api", "projector"] });
  const { core } = api.app;
  const stream = triggerStream("daily");
  const shown = async () => (await api.query('{ trigger(name: "daily") { goal problem } }')).trigger;
  await shown();
  const skips = times(600, (n) => skipped("error", null, `Failure ${n}.`));
  await triggerStreams(core).triggers.execute(stream, SCHEDULER, () => skips);
  expect(await shown()).toEqual({ goal: "Go.", problem: "Failure 599." });

  core.log.shared.dropCaches();
  const read = vi.spyOn(core.log.store, "read");
  expect(await shown()).toEqual({ goal: "Go.", problem: "Failure 599." });
  expect(read.mock.calls.filter(([name, from]) => name === stream && from > 0 && from < 600)).toEqual([]);
  const snapshots = () => sql(api.stores.DATABASE_URL, "select task_id from perdure_ops.folds");
  expect(await snapshots()).toEqual([{ task_id: stream }]);
  await erase(api, "ana");
  expect([await shown(), await snapshots()]).toEqual([{ goal: null, problem: null }, []]);
});

test("a trigger that is given another subject keeps no text of the first, which its snapshot would outlive", () => {
  const defined = (subjectRef) => ({
    type: "TriggerDefined",
    data: { subjectRef, source: null },
    content: { goal: "Go." },
  });
  const history = [
    defined("ana"),
    { type: "TriggerFired", data: { reason: "schedule" }, content: { briefing: [{ value: "Ana's news" }] } },
    { type: "TriggerPaused", content: { message: "Ana's error" } },
  ];
  const textAfter = (event) => JSON.stringify([...history, event].reduce(evolveTrigger, undefined));
  expect(textAfter(defined("ana"))).toMatch(/Ana's error.*Ana's news/);
  expect(textAfter(defined("bob"))).not.toContain("Ana");
});

test("no question about a trigger's runs reads them all", async () => {
  const api = await launch(parts, undefined, { roles: ["api"] });
  const { core } = api.app;
  const RUNS = 4000;
  // The database has served other tests, whose dead rows would count as work.
  await sql(api.stores.DATABASE_URL, "vacuum perdure_read.tasks");
  // Each run of `hook` is about another subject. All of `old` came first, and so did all that failed.
  await core.sql.query(`
    insert into perdure_read.tasks (id, place, agent, status, subject_ref, trigger, kind, capped, asking, created_at, summary)
    select n, lpad(n::text, 16, '0'), 'agent', case when n <= 500 then 'FAILED' else 'COMPLETED' end,
      's' || n, case when n <= 1000 then 'old' else 'hook' end, 'REAL', false, false, now(), '{}'
    from generate_series(1, ${RUNS}) n; analyze perdure_read.tasks;
    update perdure_read.positions set position = lpad('${RUNS}', 16, '0')`);
  const meter = metered(core.sql);
  const models = Object.assign(Object.create(core.readModels), {
    sql: boundSql(meter, core.readModels.projections, { tenantRef: null }),
    reachHead: async () => {},
  });
  const views = triggerViews(models);
  const newest = async (criteria) =>
    (await listing(models.sql, tasksProjection, taskConditions(criteria), "id").page("", 1, true))[0].item;
  const questions = [
    [() => newest({ trigger: "old" }), "1000"],
    [() => newest({ statuses: ["FAILED"] }), "500"],
    [() => views.lastRun("hook", "s1500", ["COMPLETED"]), "1500"],
    [() => views.lastRun("hook", null, ["COMPLETED", "WAITING"]), undefined],
    [() => views.failures("old", 0, 3), [false, false, false]],
    [() => views.failures("hook", Date.now() + 60_000, 3), []],
    [() => views.backlog("hook"), 0],
  ];
  for (const [ask, answer] of questions) {
    meter.work = 0;
    expect(await ask(), String(ask)).toEqual(answer);
    expect(meter.work, String(ask)).toBeLessThan(RUNS / 20);
  }
});
