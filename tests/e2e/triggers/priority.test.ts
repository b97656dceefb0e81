import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { gate, times } from "../../support/async.ts";
import { metricsOf } from "../../support/cluster.ts";
import { scripted } from "../../support/scripted-model.ts";

const goalOf = ({ messages }) => messages[1].content.split("\n")[0];

test("an urgent task starts while low ones fill every place, and each lane has its model", async () => {
  const held = gate();
  const api = await launch({
    model: scripted("Usual."),
    models: { cheap: scripted(() => held.opened), fast: scripted("Fast.") },
    agent: { lanes: { low: "cheap", urgent: "fast" } },
    worker: { concurrency: 2 },
  });
  const low = await Promise.all(times(10, () => api.start({ priority: "LOW" })));
  const remote = await launch(
    { model: scripted(), models: { fast: scripted() }, agent: { lanes: { urgent: "fast" } } },
    api.stores,
    { roles: ["api"] },
  );
  await expect.poll(async () => (await metricsOf(api)).perdure_tasks_running).toBe(2);
  const usual = await api.start();
  for (const server of [api, remote])
    expect((await api.until(await server.start({ priority: "URGENT" }), "COMPLETED")).reply).toBe("Fast.");
  expect((await api.task(usual)).status).toBe("QUEUED");
  held.open("Cheap.");
  expect([(await api.until(usual, "COMPLETED")).reply, (await api.until(low[9], "COMPLETED")).reply]).toEqual([
    "Usual.",
    "Cheap.",
  ]);
});

test("higher lanes go first, and a low task still gets its turn among them", async () => {
  const model = scripted("Done.");
  const api = await launch({ model }, undefined, { roles: ["api", "projector"] });
  for (const priority of ["LOW", ...times(20, () => "HIGH")]) await api.start({ priority, goal: priority });
  await api.query("{ tasks { totalCount } }");
  await launch({ model, worker: { concurrency: 1 } }, api.stores, { roles: ["worker"] });
  await expect.poll(() => model.requests.length).toBe(21);
  expect(model.requests.map(goalOf).indexOf("LOW")).toSatisfy((turn) => turn > 0 && turn < 16);
});
