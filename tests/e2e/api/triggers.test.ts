import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { scripted } from "../../support/scripted-model.ts";
import { onTrigger, runsOf, storyOf } from "../../support/triggers.ts";

const create = (api, input) =>
  api.query(
    "mutation ($input: CreateTriggerInput!) { it: createTrigger(input: $input) { name kind subject nextTimes } }",
    {
      input: { name: "it", agent: "agent", goal: "Go.", ...input },
    },
  );

test("a trigger is created, fires, is paused, fired by hand and deleted through the API", async () => {
  const api = await launch({
    model: scripted("Done."),
    triggers: { fixed: { agent: "agent", goal: "Go.", cron: "@yearly" } },
  });
  const input = { every: "1s", subject: "customer-1", priority: "HIGH" };
  expect((await create(api, input)).it).toMatchObject({
    kind: "INTERVAL",
    subject: "customer-1",
    nextTimes: { length: 3 },
  });
  await create(api, input);
  await expect(create(api, { every: "2s" })).rejects.toMatchObject(refusal("CONFLICT", "replace"));
  await expect(create(api, { name: "fixed", every: "2s", replace: true })).rejects.toMatchObject(
    refusal("CONFLICT", "config"),
  );
  await expect(create(api, { cron: "often" })).rejects.toMatchObject(refusal("BAD_USER_INPUT", '"often"'));
  await expect(create(api, { at: "2020-01-01" })).rejects.toMatchObject(refusal("BAD_USER_INPUT", "has passed"));
  await expect(create(api, { every: "1h", agent: "nobody" })).rejects.toMatchObject(refusal("NOT_FOUND", "nobody"));
  await expect(create(api.as("viewer"), input)).rejects.toMatchObject(refusal("FORBIDDEN"));
  await expect
    .poll(async () => (await runsOf(api, "it"))[0])
    .toMatchObject({ status: "COMPLETED", subject: "customer-1", priority: "HIGH" });

  await onTrigger(api, "pause", "it");
  const fire = () => onTrigger(api, "fire", "it", "taskId duplicate", 'idempotencyKey: "once"');
  const { taskId } = await fire();
  expect(await fire()).toEqual({ taskId, duplicate: true });
  await api.until(taskId, "COMPLETED");
  expect((await storyOf(api, "it")).slice(-4)).toEqual([
    "Paused request",
    "Received manual",
    "Fired deliveries",
    "Routed gathered",
  ]);

  await onTrigger(api, "delete", "it", "");
  await api.reload({ model: scripted("Done.") });
  await expect.poll(async () => (await api.query("{ triggers { totalCount } }")).triggers.totalCount).toBe(0);
});

test("a task's end wakes another agent for the same subject, and a loop is cut", async () => {
  const agents = { second: { instructions: "Go on." } };
  const triggers = {
    forth: { agent: "second", goal: "Review.", after: { agent: "agent" } },
    back: { agent: "agent", goal: "Revise.", after: { agent: "second" } },
  };
  const api = await launch({ model: scripted("Done."), agents, triggers });
  await api.query("{ triggers { totalCount } }");
  const id = await api.start({ subject: "customer-1" });
  await expect
    .poll(() => storyOf(api, "forth"), { interval: 200 })
    .toEqual(["Received task", "Routed started", "Received task", "Dropped loop"]);
  await api.query("mutation { rebuild { events } }");
  expect(await runsOf(api, "forth")).toMatchObject([
    { subject: "customer-1", briefing: [{ value: { taskId: id, status: "COMPLETED", result: "Done." } }] },
  ]);
  expect(await runsOf(api, "back")).toHaveLength(1);
});
