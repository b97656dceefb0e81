import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { finished, forget, memoriesOf, remember } from "../../support/memory.ts";
import { scripted } from "../../support/scripted-model.ts";
import { runsOf } from "../../support/triggers.ts";

test("a forgotten fact leaves the episode of a run that was told it, and no later run is told it", async () => {
  const api = await launch({
    model: scripted(({ messages }) => (messages[1].content.includes("peanuts") ? "Avoid peanuts." : "Nothing to add.")),
    agent: { memory: true },
    agents: { reviewer: { instructions: "Review.", memory: true } },
    triggers: { review: { agent: "reviewer", goal: "Review it.", after: { agent: "agent" } } },
  });
  await expect.poll(async () => (await api.query("{ triggers { totalCount } }")).triggers.totalCount).toBe(1);
  const reviews = async () => (await memoriesOf(api, { agent: "reviewer" })).map(({ text }) => text);
  const [fact] = await remember(api, "Is allergic to peanuts.");
  await finished(api, {});
  await expect.poll(reviews).toEqual([expect.stringContaining("peanuts")]);
  const open = await api.start({ subject: "customer-1", conversation: true });
  expect((await api.until(open, "INPUT")).reply).toBe("Avoid peanuts.");

  await forget(api, fact.id);
  expect(await reviews()).toEqual([]);
  await api.close(open);
  await expect.poll(reviews).toEqual([expect.stringContaining("Nothing to add.")]);
  expect((await runsOf(api, "review"))[1].briefing).toMatchObject([
    { value: { taskId: open, status: "COMPLETED", result: expect.stringContaining("Withheld") } },
  ]);
});
