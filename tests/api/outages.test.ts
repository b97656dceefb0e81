import { expect, test, vi } from "vitest";
import { refusal } from "../support/api-client.ts";
import { launch } from "../support/app.ts";
import { gate, sleep } from "../support/async.ts";
import { faultyProxy } from "../support/proxy.ts";
import { postgresStores, sql } from "../support/scratch.ts";
import { asks, scripted } from "../support/scripted-model.ts";

async function behindProxy(run) {
  const stores = await postgresStores();
  const proxy = await faultyProxy(stores.DATABASE_URL);
  const api = await launch(
    { model: scripted(asks("pay"), "Done."), tools: { pay: { run } } },
    { ...stores, DATABASE_URL: proxy.url },
  );
  return { api, proxy, stores };
}

test("while the database is away callers are told so, and an outcome that came meanwhile is not lost", async () => {
  const slow = gate();
  const run = vi.fn(() => slow.opened);
  const { api, proxy } = await behindProxy(run);
  const id = await api.start();
  await api.untilCall(id, "RUNNING");
  proxy.refusing = true;
  proxy.cut();
  slow.open("paid");
  await expect(api.start()).rejects.toMatchObject(refusal("UNAVAILABLE", "Postgres is unavailable"));
  expect([(await fetch(`${api.url}/readyz`)).status, (await fetch(`${api.url}/healthz`)).status]).toEqual([503, 200]);
  proxy.refusing = false;
  await api.until(id, "COMPLETED");
  expect(await api.calls(id)).toMatchObject([{ status: "SUCCEEDED", result: "paid" }]);
  expect(run).toHaveBeenCalledTimes(1);
});

test("when the answer to every append is lost once, nothing is stored or run twice", async () => {
  const run = vi.fn(() => "paid");
  const { api, proxy } = await behindProxy(run);
  let appends = 0;
  proxy.onRequest = (bytes, link) => {
    if (bytes.includes("perdure_log.append(") && ++appends % 2 === 1) link.onAnswer = link.close;
  };
  const id = await api.start();
  expect((await api.until(id, "COMPLETED")).revision).toBe(9);
  expect(run).toHaveBeenCalledTimes(1);
  expect(appends).toBeGreaterThanOrEqual(10);
});

test("a tool that runs for several leases is not started again by another worker", async () => {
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

test("an edit of the log in SQL is noticed when the task is read", async () => {
  const { api, stores } = await behindProxy(() => "paid");
  const id = await api.start();
  await api.until(id, "COMPLETED");
  await sql(stores.DATABASE_URL, "delete from perdure_log.events where type = 'ToolCallStarted'");
  await expect(api.task(id, 8)).rejects.toThrow("The log is damaged");
});
