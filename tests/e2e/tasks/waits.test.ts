import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { metricsOf } from "../../support/cluster.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const agent = { tools: ["ask_person", "sleep", "wait_for_signal"] };

test("a task that sleeps for a year holds no worker, and can be cancelled", async () => {
  const api = await launch({ model: scripted(asks(["sleep", { duration: "365d" }])), agent });
  const id = await api.start();
  await api.until(id, "TIMER");
  expect(Date.parse((await api.fields(id, "wakesAt")).wakesAt) - Date.now()).toBeGreaterThan(364 * 86_400_000);
  await expect
    .poll(() => metricsOf(api))
    .toMatchObject({ perdure_tasks_running: 0, 'perdure_queue_depth{state="later"}': 1 });
  await api.cancel(id);
  expect(await api.calls(id)).toMatchObject([{ status: "CANCELLED" }]);
});
