import { expect, onTestFinished } from "vitest";
import { launch } from "../../support/app.ts";
import { gate, times } from "../../support/async.ts";
import { onRealStore } from "../../support/real-store.ts";
import { rawSubscription, stepper } from "../../support/scenes/subscriptions.ts";

onRealStore("a client that stops reading during a burst misses nothing", { timeout: 180_000 }, async () => {
  const go = gate();
  const api = await launch(stepper(120, ({ n }) => go.opened.then(() => `${n}`.padEnd(100_000, "x"))));
  const id = await api.start();
  const socket = await rawSubscription(api, `subscription { taskEvents(taskId: "${id}") { revision content } }`);
  const revisions = [];
  socket.on("message", (message) => revisions.push(JSON.parse(message).payload.data.taskEvents.revision)).pause();
  // It cannot hear the server's pings, and would be taken for dead if the burst lasted long.
  const heartbeat = setInterval(() => socket.pong(), 1000);
  onTestFinished(() => clearInterval(heartbeat));
  go.open();
  const { revision } = await api.until(id, "COMPLETED");
  socket.resume();
  await expect.poll(() => revisions.length).toBe(revision + 1);
  expect(revisions).toEqual(times(revision + 1, (n) => n));
  socket.terminate();
});
