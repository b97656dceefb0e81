import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { SECRET, simulated } from "../../support/triggers.ts";

test("a task that needs a person, ends or hits a cap is told of once, signed, with no text of its own", async () => {
  const receiver = await backend(() => ({}));
  const model = scripted(asks("refund"), asks(["ask_person", { question: "marker?" }]), "marker");
  const parts = {
    model,
    tools: { refund: { approval: true, run: () => "ok" } },
    agent: { tools: ["refund", "ask_person"] },
    notifications: { ops: { url: receiver.url, secret: SECRET } },
  };
  const api = await launch(parts);
  const heard = () => receiver.requests.map(({ body, headers }) => new Webhook(SECRET).verify(body, headers));
  const nth = async (count) => {
    await expect.poll(() => heard().length).toBe(count);
    return heard().at(-1);
  };
  const id = await api.start({ subject: "customer-1" });
  const { data } = await nth(1);
  expect(data).toMatchObject({ taskId: id, waitingFor: "APPROVAL", tool: "refund" });
  await api.approve(data.toolCallId);
  expect(await nth(2)).toMatchObject({ type: "task.waiting", data: { waitingFor: "INPUT" } });
  await api.send(id, "Yes.");
  expect(await nth(3)).toMatchObject({ type: "task.completed" });
  await api.reload({ ...parts, spend: { month: { tokens: 330 } } });
  expect(await nth(4)).toMatchObject({ type: "spend.capped", data: { limit: 330 } });

  await Promise.all(times(3, () => api.start().then((held) => api.until(held, "BUDGET"))));
  await api.query("mutation { rebuild { events } }");
  await api.pause(await api.start());
  expect(await nth(5)).toMatchObject({ type: "task.paused" });
  expect(JSON.stringify(heard())).not.toMatch(/marker|customer-1/);
});

test("a notification is retried under one id through a restart, is given up after three days, and is escaped for Slack", async () => {
  let status = 500;
  const receiver = await backend((_request, response) => void response.writeHead(status).end());
  const notifications = {
    chat: { url: `${receiver.url}/services/hidden`, format: "slack", text: true, on: ["ended"] },
  };
  const api = await simulated({ model: scripted("<!channel> & more"), notifications }, "2031-01-01T00:00:00Z");
  const listed = async () =>
    (await api.query("{ notifications { nodes { status attempts error } } }")).notifications.nodes;
  await api.until(await api.start(), "COMPLETED");
  for (const step of ["1s", "1s", "100ms", "1s"]) await api.after(step);
  expect(await listed()).toEqual([{ status: "PENDING", attempts: 2, error: "HTTP 500" }]);
  status = 200;
  api.restartScheduler();
  for (const step of ["1m", "1h"]) await api.after(step);
  expect(await listed()).toMatchObject([{ status: "DELIVERED", attempts: 3 }]);
  expect(new Set(receiver.requests.map(({ headers }) => headers["webhook-id"])).size).toBe(1);
  expect(JSON.parse(receiver.requests[2].body).text).toMatch(/has completed.\n&lt;!channel&gt; &amp; more$/);

  status = 404;
  await api.until(await api.start(), "COMPLETED");
  for (const step of ["1s", "1s", "3d"]) await api.after(step);
  expect((await listed())[1]).toMatchObject({ status: "ABANDONED", error: "HTTP 404" });
});
