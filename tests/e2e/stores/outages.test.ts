import { expect, test, vi } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { gate, sleep } from "../../support/async.ts";
import { metricsOf, readinessOf, untilLeading } from "../../support/cluster.ts";
import { removeFromTable } from "../../support/log-rows.ts";
import { loseAnswer } from "../../support/proxy.ts";
import { onRealStore } from "../../support/real-store.ts";
import { LOG_IS_IN_CLEAR, postgresStores, proxiedStores } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

async function behindProxy(run) {
  const { stores, proxy } = await proxiedStores();
  return {
    api: await launch({ model: scripted(asks("pay"), "Done."), tools: { pay: { run } } }, stores),
    proxy,
    stores,
  };
}

test("while the log is away callers are told so, and an outcome that came meanwhile is not lost", async () => {
  const slow = gate();
  const run = vi.fn(() => slow.opened);
  const { api, proxy } = await behindProxy(run);
  const id = await api.start();
  await api.untilCall(id, "RUNNING");
  proxy.refusing = true;
  proxy.cut();
  slow.open("paid");
  await expect(api.start()).rejects.toMatchObject(refusal("UNAVAILABLE", "is unavailable"));
  expect([(await fetch(`${api.url}/readyz`)).status, (await fetch(`${api.url}/healthz`)).status]).toEqual([503, 200]);
  proxy.refusing = false;
  await api.until(id, "COMPLETED");
  expect(await api.calls(id)).toMatchObject([{ status: "SUCCEEDED", result: "paid" }]);
  expect(run).toHaveBeenCalledTimes(1);
});

test.runIf(LOG_IS_IN_CLEAR)(
  "when the answer to every append is lost once, nothing is stored or run twice",
  async () => {
    const run = vi.fn(() => "paid");
    const { api, proxy } = await behindProxy(run);
    const lost = new Set();
    proxy.onRequest = (bytes, link) => {
      // EventStoreDB gets headers as they are. Postgres gets an id and a hash, then the stream and the types.
      const eventId = /"format":1,"id":"[\w-]+"|.{48}perdure\.[a-z]+-[\da-f-]+[A-Z][a-z]/s.exec(
        bytes.toString("latin1"),
      )?.[0];
      if (!eventId || link.onAnswer || lost.has(eventId)) return;
      lost.add(eventId);
      loseAnswer(link);
    };
    const id = await api.start();
    expect((await api.until(id, "COMPLETED")).revision).toBe(9);
    expect(run).toHaveBeenCalledTimes(1);
    expect(lost.size).toBeGreaterThanOrEqual(6);
  },
);

onRealStore("a tool that runs for three leases is not started again by another worker", async () => {
  const run = vi.fn(() => sleep(6000));
  const parts = {
    model: scripted(asks("slow"), "Done."),
    tools: { slow: { effect: "read", run } },
    worker: { lease: "2s" },
  };
  const api = await launch(parts);
  await launch(parts, api.stores);
  const id = await api.start();
  await api.until(id, "COMPLETED");
  expect((await api.eventTypes(id)).filter((type) => type === "TaskClaimed")).toHaveLength(1);
  expect(run).toHaveBeenCalledTimes(1);
});

onRealStore("an edit of the log in SQL is noticed when the task is read", async () => {
  const stores = await postgresStores();
  const api = await launch({ model: scripted(asks("pay"), "Done."), tools: { pay: { run: () => "paid" } } }, stores);
  const id = await api.start();
  await api.until(id, "COMPLETED");
  await removeFromTable(stores.DATABASE_URL, `perdure.task-${id}`, ({ type }) => type === "ToolCallStarted");
  await expect(api.task(id, 8)).rejects.toThrow("The log is damaged");
});

test("readiness and metrics tell of a log that has gone silent, and the lead goes to a process that can reach it", async () => {
  const { direct, stores, proxy } = await proxiedStores();
  const parts = { model: scripted("Done."), worker: { lease: "2s" } };
  const cutOff = await launch(parts, stores);
  await untilLeading(cutOff, "projector");
  const healthy = await launch(parts, direct);
  proxy.refusing = true;
  proxy.silence();
  expect(await readinessOf(cutOff)).toContain("The log does not answer.");
  expect(await metricsOf(cutOff)).toMatchObject({ 'perdure_store_up{store="log"}': 0 });
  await untilLeading(healthy, "projector");
  expect(await readinessOf(healthy)).toEqual([]);
  proxy.cut();
});
