import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { WebSocket } from "ws";
import { DOMAIN } from "../../../src/domain/features.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { aborted, gate, sleep, times } from "../../support/async.ts";
import { metricsOf, readinessOf, untilLeading } from "../../support/cluster.ts";
import { directedModel } from "../../support/directed-model.ts";
import { onRealStore } from "../../support/real-store.ts";
import { scratchStores } from "../../support/scratch.ts";
import { asks, chunk, scripted, scriptedEndpoint, sendChunks } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

async function processes(parts, ...roleSets) {
  const stores = await scratchStores();
  const launched = [];
  for (const roles of roleSets) launched.push(await launch(parts, stores, { roles: roles.split(",") }));
  return launched;
}

test("with each role in a process of its own, tasks run, and approvals and cancels reach the worker", async () => {
  const signals = [];
  const hang = (_input, { signal }) => signals.push(signal) && aborted(signal);
  const parts = {
    model: scripted(asks("pay"), asks("hang")),
    tools: { pay: { approval: true, run: () => "paid" }, hang: { run: hang } },
  };
  const [api, worker] = await processes(parts, "api", "worker", "projector", "scheduler");
  const id = await api.start();
  await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  await expect.poll(() => signals.length).toBe(1);
  await api.cancel(id);
  await expect.poll(() => signals[0].aborted).toBe(true);
  expect((await api.query("{ toolCalls { nodes { status } } }")).toolCalls.nodes).toEqual([
    { status: "SUCCEEDED" },
    { status: "IN_DOUBT" },
  ]);
  expect((await api.query("mutation { rebuild { events } }")).rebuild.events).toBeGreaterThan(10);
  await expect(worker.task(id)).rejects.toMatchObject(refusal("UNAVAILABLE", 'role "api"'));
  const socket = new WebSocket(`${worker.url.replace("http", "ws")}/graphql`, "graphql-transport-ws");
  await expect(once(socket, "open")).rejects.toThrow("503");
});

onRealStore("token deltas reach a subscriber in another process, whole and in order", async () => {
  const heard = gate();
  const long = '😀\0"'.repeat(5000);
  const endpoint = await scriptedEndpoint(async (_request, response) => {
    const pinging = setInterval(() => sendChunks(response, [chunk({ content: "." })]), 20);
    await heard.opened;
    clearInterval(pinging);
    sendChunks(response, [...["a", "a", long, "z"].map((content) => chunk({ content })), "[DONE]"]);
  });
  const [api] = await processes({ model: endpoint.model }, "api", "worker,projector");
  const { seen } = api.subscribe("subscription ($id: ID!) { tokenDeltas(taskId: $id) { text } }", {
    id: await api.start(),
  });
  await expect.poll(() => seen.length).toBeGreaterThan(0);
  heard.open();
  await expect
    .poll(() =>
      seen
        .map(({ text }) => text)
        .join("")
        .replace(/^\.+/, ""),
    )
    .toBe(`aa${long}z`);
});

onRealStore("one process leads each role, and another takes over when it stops", async () => {
  const [first, second] = await processes(
    { model: scripted("Done.") },
    "api,worker,projector,scheduler",
    "api,worker,projector,scheduler",
  );
  for (const role of ["projector", "scheduler"]) await untilLeading(first, role);
  expect(await metricsOf(second)).toMatchObject({
    'perdure_leader{role="projector"}': 0,
    'perdure_leader{role="scheduler"}': 0,
  });
  await first.app.stop();
  for (const role of ["projector", "scheduler"]) await untilLeading(second, role);

  const run = (text) => sql(second.stores.DATABASE_URL, text);
  await run("insert into perdure_ops.reservations values ('old', 0, 'gone', now())");
  await expect.poll(() => run("select from perdure_ops.reservations")).toEqual([]);
  await second.start();
  expect((await second.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(1);
});

onRealStore("without a projector nobody is ready, and lists say that they are behind", async () => {
  const parts = { model: scripted("Done.") };
  const [api] = await processes(parts, "api");
  await api.start();
  expect(await readinessOf(api)).toEqual(["No live process has the role projector."]);
  await expect(api.query("{ tasks { totalCount } }")).rejects.toMatchObject(refusal("UNAVAILABLE", "is behind"));
  expect((await metricsOf(api))['perdure_projection_lag_seconds{projection="tasks"}']).toBeGreaterThan(1);
  await launch(parts, api.stores, { roles: ["projector"] });
  await expect
    .poll(() => metricsOf(api))
    .toMatchObject({ 'perdure_queue_depth{state="due"}': 1, 'perdure_projection_lag_seconds{projection="tasks"}': 0 });
  expect(await readinessOf(api)).toEqual([]);
});

/** A scripted model that answers once the gate is open, and notes how many requests it had at once. */
function crowdedModel() {
  const crowd = { now: 0, most: 0, ...gate() };
  const model = scripted(async (_request, { signal }) => {
    crowd.most = Math.max(crowd.most, ++crowd.now);
    await Promise.race([crowd.opened.then(() => sleep(20)), aborted(signal)]).finally(() => crowd.now--);
    return "Done.";
  });
  return { crowd, model };
}

onRealStore("each worker runs no more tasks than its concurrency, and the workers share the rest", async () => {
  const { crowd, model } = crowdedModel();
  const [api] = await processes({ model, worker: { concurrency: 3 } }, "api,projector", "worker", "worker");
  const ids = await Promise.all(times(20, () => api.start()));
  await expect
    .poll(() => metricsOf(api))
    .toMatchObject({ 'perdure_queue_depth{state="held"}': 6, 'perdure_queue_depth{state="due"}': 14 });
  await expect.poll(() => crowd.now).toBe(6);
  crowd.open();
  for (const id of ids) await api.until(id, "COMPLETED");
  expect([crowd.most, model.requests.length]).toEqual([6, 20]);
});

onRealStore("a model's concurrency holds across processes, and a cancelled task gives up its place", async () => {
  const { crowd, model } = crowdedModel();
  const servers = await processes({ model: { ...model, concurrency: 2 } }, "api,worker,projector", "api,worker");
  const [api] = servers;
  const holders = [await api.start(), await api.start()];
  await expect.poll(() => crowd.now).toBe(2);
  const [waiter, ...rest] = await Promise.all(times(13, (n) => servers[n % 2].start()));
  for (const id of [waiter, ...holders]) await api.cancel(id);
  await expect.poll(() => model.requests.length).toBeGreaterThanOrEqual(4);
  crowd.open();
  for (const id of rest) await api.until(id, "COMPLETED");
  expect(crowd.most).toBe(2);
  await expect.poll(() => sql(api.stores.DATABASE_URL, "select from perdure_ops.model_slots")).toEqual([]);
});

test("a process that meets an event of a later release lets go of the task and of the lead", async () => {
  const run = vi.fn(() => new Promise(() => {}));
  const [api] = await processes(
    { model: scripted(asks("slow")), tools: { slow: { effect: "read", run } } },
    "api,worker,projector",
  );
  const id = await api.start();
  await api.untilCall(id, "RUNNING");
  const { log } = api.app.core;
  const stream = `perdure.task-${id}`;
  const later = { TaskResumed: { ...DOMAIN.taskEvents.TaskResumed, upcasters: [(payload) => payload] } };
  const event = { type: "TaskResumed", data: {}, content: null, at: Date.now(), actor: { id: "newer" } };
  await log.append(later, { stream, head: await log.last(stream), ownerRef: null, correlationId: id }, [event], 5000);
  await expect.poll(async () => (await log.last(stream)).type).toBe("TaskReleased");
  await expect.poll(() => readinessOf(api)).toContain('The read model "queue" has stopped.');
  await expect
    .poll(() => sql(api.stores.DATABASE_URL, "select from perdure_ops.projectors where groups <> '{}'"))
    .toEqual([]);
  await expect(api.task(id)).rejects.toThrow("cannot read version 2 of the event TaskResumed");
});

onRealStore(
  "a subscriber who joins in mid-reply through another process gets the text so far, and its withdrawal",
  async () => {
    const { model, next } = await directedModel();
    const [api] = await processes({ model }, "api", "worker,projector");
    const id = await api.start();
    const first = await next();
    first.write("So far");
    const { seen } = api.subscribe(`subscription { tokenDeltas(taskId: "${id}") { offset text withdrawn } }`);
    await expect.poll(() => seen).toEqual([{ offset: 0, text: "So far", withdrawn: false }]);
    first.write(", and on");
    await expect.poll(() => seen[1]).toEqual({ offset: 6, text: ", and on", withdrawn: false });
    first.cut();
    await expect.poll(() => seen[2]).toEqual({ offset: 0, text: "", withdrawn: true });
    (await next()).write("Anew");
    await expect.poll(() => seen[3]).toEqual({ offset: 0, text: "Anew", withdrawn: false });
  },
);
