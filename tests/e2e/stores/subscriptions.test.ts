import { expect, test, vi } from "vitest";
import { launch, TOKENS } from "../../support/app.ts";
import { gate, sleep, times } from "../../support/async.ts";
import { onRealStore } from "../../support/real-store.ts";
import { rawSubscription, stepper } from "../../support/scenes/subscriptions.ts";
import { asks, chunk, scripted, scriptedEndpoint, sendChunks } from "../../support/scripted-model.ts";

const EVENTS =
  "subscription ($id: ID!, $after: Int) { taskEvents(taskId: $id, afterRevision: $after) { revision type } }";

test("a subscriber that keeps reconnecting mid-run gets each event exactly once", async () => {
  const api = await launch(stepper(20, () => sleep(10)));
  const id = await api.start();
  const received = [];
  let connections = 0;
  while (received.at(-1)?.type !== "TaskCompleted") {
    const { seen, client } = api.subscribe(EVENTS, { id, after: received.at(-1)?.revision });
    await vi.waitUntil(() => seen.length > 6 || seen.at(-1)?.type === "TaskCompleted", {
      interval: 1,
      timeout: 20_000,
    });
    received.push(...seen.slice(0, 7));
    client.terminate();
    connections++;
  }
  expect(received.map(({ revision }) => revision)).toEqual(times((await api.task(id)).revision + 1, (n) => n));
  expect(connections).toBeGreaterThan(10);
});

onRealStore(
  "sockets that close while their subscription is being set up, or while it waits, leave no listener",
  async () => {
    const api = await launch({ model: scripted("Hello.") });
    const id = await api.start({ conversation: true });
    await api.until(id, "INPUT");
    const { feed, wholeLog, eventFollower } = api.app.core;
    const listeners = () => feed.listeners + wholeLog.deltas.listeners + eventFollower.subscribers;
    const idle = listeners();
    const fields = [
      `taskEvents(taskId: "${id}") { id }`,
      `taskUpdated(taskId: "${id}") { id }`,
      "tasksUpdated { id }",
      "events { id }",
      `tokenDeltas(taskId: "${id}") { text }`,
      `taskProgress(taskId: "${id}") { revision }`,
      "newestTasks { id }",
    ];
    const open = (n) => rawSubscription(api, `subscription { ${fields[n % 7]} }`);
    const waiting = await Promise.all(times(7, open));
    await Promise.all(times(40, async (n) => (await open(n)).terminate()));
    // Two of them follow both the log and the drafts, and the two lists share one reader.
    await expect.poll(listeners).toBe(idle + 8);
    for (const socket of waiting) socket.terminate();
    await expect.poll(listeners).toBe(idle);
  },
);

test("taskUpdated gives the task now and after each change, also from another server", async () => {
  const parts = { model: scripted(asks("pay"), "Paid."), tools: { pay: { approval: true, run: () => "ok" } } };
  const api = await launch(parts);
  const id = await api.start();
  await api.until(id, "APPROVAL");
  const other = await launch(parts, api.stores);
  const { seen } = other.subscribe(
    "subscription ($id: ID!) { taskUpdated(taskId: $id) { status reply toolCalls { nodes { status } } } }",
    { id },
  );
  await expect
    .poll(() => seen)
    .toEqual([{ status: "WAITING", reply: null, toolCalls: { nodes: [{ status: "AWAITING_APPROVAL" }] } }]);
  await api.approve((await api.calls(id))[0].id);
  await expect
    .poll(() => seen.at(-1))
    .toEqual({ status: "COMPLETED", reply: "Paid.", toolCalls: { nodes: [{ status: "SUCCEEDED" }] } });
});

onRealStore("tasksUpdated gives what matches from now on, and a user only its own", async () => {
  const api = await launch({ model: scripted("Done.") });
  await api.until(await api.start({ goal: "before" }), "COMPLETED");
  const query = "subscription { tasksUpdated(filter: { status: [COMPLETED] }) { goal } }";
  const [all, own] = [api.subscribe(query), api.as("user").subscribe(query)];
  await expect.poll(() => api.app.core.taskUpdates.subscribers).toBe(2);
  for (const subject of ["customer-2", "customer-1"])
    await api.until(await api.start({ goal: subject, subject }), "COMPLETED");
  await expect
    .poll(() => [all.seen, own.seen])
    .toEqual([[{ goal: "customer-2" }, { goal: "customer-1" }], [{ goal: "customer-1" }]]);
});

onRealStore("token deltas arrive while the reply is still being written, and are not stored", async () => {
  const [listening, heard] = [gate(), gate()];
  const endpoint = await scriptedEndpoint(async (_request, response) => {
    await listening.opened;
    sendChunks(response, [chunk({ content: "Hel" })]);
    await heard.opened;
    sendChunks(response, [chunk({ content: "lo." }, "stop"), "[DONE]"]);
  });
  const api = await launch({ model: endpoint.model });
  const id = await api.start();
  const { seen } = api.subscribe("subscription ($id: ID!) { tokenDeltas(taskId: $id) { revision text } }", { id });
  await expect.poll(() => api.app.core.wholeLog.deltas.listeners).toBe(1);
  listening.open();
  await expect.poll(() => seen).toEqual([{ revision: 2, text: "Hel" }]);
  heard.open();
  expect(await api.until(id, "COMPLETED")).toMatchObject({ reply: "Hello.", revision: 4 });
  await expect.poll(() => seen.map(({ text }) => text)).toEqual(["Hel", "lo."]);
});

onRealStore("a subscription ends when its token is withdrawn", async () => {
  const model = scripted("Hello.");
  const api = await launch({ model });
  const id = await api.start({ conversation: true });
  const { revision } = await api.until(id, "INPUT");
  const { seen, errors } = api.as("viewer").subscribe(EVENTS, { id });
  await expect.poll(() => seen.length).toBe(revision + 1);
  await api.reload({ model, auth: { tokens: TOKENS.filter(({ token }) => token !== "viewer") } });
  await api.send(id, "Secret.");
  await expect.poll(() => errors).toMatchObject([{ extensions: { code: "UNAUTHENTICATED" } }]);
  expect(seen).toHaveLength(revision + 1);
});
