import { expect, onTestFinished, test } from "vitest";
import { announce } from "../../../src/infra/stores/postgres/presence.ts";
import { launch } from "../../support/app.ts";
import { metricsOf } from "../../support/cluster.ts";
import { scripted } from "../../support/scripted-model.ts";

test("a list waits for a projector that is alive and seconds behind", async () => {
  const parts = { model: scripted("Done.") };
  const api = await launch(parts, undefined, { roles: ["api"] });
  const busyProjector = await announce(api.app.core.sql, { id: "busy", roles: ["projector"] }, 60_000);
  onTestFinished(() => busyProjector.close());
  await api.start();
  const listing = api.query("{ tasks { totalCount } }").catch((error) => error);
  const lag = async () => (await metricsOf(api))['perdure_projection_lag_seconds{projection="tasks"}'];
  await expect.poll(lag, { interval: 250 }).toBeGreaterThan(2.5);
  await launch(parts, api.stores, { roles: ["projector"] });
  expect(await listing).toEqual({ tasks: { totalCount: 1 } });
});
