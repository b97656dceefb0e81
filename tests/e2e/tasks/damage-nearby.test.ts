import { expect, test } from "vitest";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { launch } from "../../support/app.ts";
import { damagedStreams, EDITS, editableStores, rebuild } from "../../support/damage.ts";
import { finished, forget, memoriesOf, remember } from "../../support/memory.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

/** A parent with two children that wait for an answer. The server has one place, and has not yet read the edited event. */
async function damagedFamily(choose) {
  const { stores, edit } = await editableStores();
  const delegate = (goal) => ["delegate", { agent: "helper", goal }];
  const parts = {
    model: scripted(asks(delegate("First."), delegate("Second.")), "Done."),
    models: { asking: scripted(asks("confirm"), "Helped."), plain: scripted("Done.") },
    tools: { confirm: { effect: "read", approval: true, run: () => "Confirmed." } },
    agent: { delegates: ["helper"] },
    agents: {
      helper: { instructions: "Help.", model: "asking", tools: ["confirm"] },
      other: { instructions: "Work.", model: "plain" },
    },
    worker: { concurrency: 1 },
  };
  const before = await launch(parts, stores);
  const parent = await before.start();
  await before.waitFor(parent, async () => expect(await before.children(parent)).toHaveLength(2));
  const children = (await before.children(parent)).map(({ id }) => id);
  for (const id of children) await before.until(id, "APPROVAL");
  await before.app.stop();
  const repair = await edit(taskStream(choose({ parent, children })), 0, EDITS.header);
  const api = await launch(parts, stores);
  await rebuild(api);
  const approve = async (id) => api.approve((await api.calls(id))[0].id);
  return { api, parent, children, repair, approve };
}

test("a parent names the damaged child that it waits for, lists the others, and goes on after the repair", async () => {
  const { api, parent, children, repair, approve } = await damagedFamily(({ children }) => children[0]);
  expect((await api.task(parent)).error).toContain(`its child ${children[0]}, which is damaged`);
  expect((await api.fields(parent, "children(first: 1) { nodes { id } }")).children.nodes).toEqual([
    { id: children[1] },
  ]);
  await repair();
  await rebuild(api);
  expect((await api.task(parent)).error).toBeNull();
  for (const id of children) await approve(id);
  await api.until(parent, "COMPLETED");
});

test("children that cannot report to a damaged parent leave their places to other tasks, and report after the repair", async () => {
  const { api, parent, children, repair, approve } = await damagedFamily(({ parent }) => parent);
  for (const id of children) await approve(id);
  for (const id of children) await api.until(id, "COMPLETED");
  await api.until(await api.start({ agent: "other" }), "COMPLETED");
  await repair();
  await rebuild(api);
  await api.until(parent, "COMPLETED");
});

test("forgetting takes the episode of a damaged task that may have been shown the memory, and only its own user hears of the damage", async () => {
  const { stores, edit } = await editableStores();
  const parts = { model: scripted("Done."), agent: { memory: true } };
  const before = await launch(parts, stores);
  const earlier = await finished(before, { goal: "Earlier." });
  const [fact] = await remember(before, "Has diabetes.");
  const later = await finished(before, { goal: "Later." });
  const foreign = await finished(before, { goal: "Foreign.", subject: "customer-2" });
  await before.query("{ events { nodes { id } } }");
  await before.app.stop();
  for (const { id } of [earlier, later, foreign]) await edit(taskStream(id), 1, EDITS.header);
  const api = await launch(parts, stores);

  const seenByUser = ({ id }) => api.as("user").fields(id, "id");
  expect(await seenByUser(foreign)).toBeNull();
  await expect(seenByUser(later)).rejects.toThrow("damaged");

  expect(await rebuild(api)).toEqual({ damagedStreams: 3 });
  await forget(api, fact.id);
  const tasksOf = async (subject) => (await memoriesOf(api, { subject })).map(({ taskId }) => taskId);
  expect([await tasksOf("customer-1"), await tasksOf("customer-2")]).toEqual([[earlier.id], [foreign.id]]);
});

test("verifying a task sets it aside, and its parent's undo fails with that cause until it is repaired", async () => {
  const { stores, edit } = await editableStores();
  const parts = {
    model: scripted(asks(["delegate", { agent: "helper", goal: "Help." }]), "Done."),
    models: { plain: scripted("Helped.") },
    agent: { delegates: ["helper"] },
    agents: { helper: { instructions: "Help.", model: "plain" } },
  };
  const before = await launch(parts, stores);
  const { id: parent } = await before.until(await before.start(), "COMPLETED");
  const [{ id: child }] = await before.children(parent);
  await before.waitFor(child, async () => expect(await before.eventTypes(child)).toContain("ParentInformed"));
  await rebuild(before);
  await before.app.stop();
  const repair = await edit(taskStream(child), 1, EDITS.header);
  const api = await launch(parts, stores);
  expect(await api.query(`{ verifyTask(id: "${child}") { ok } }`)).toEqual({ verifyTask: { ok: false } });
  expect(await damagedStreams(api)).toMatchObject([{ taskId: child }]);

  await api.compensate(parent);
  expect((await api.untilCall(parent, "FAILED")).error).toContain(`${child} is damaged`);
  await api.waitFor(parent, async () => expect((await api.task(parent)).stateBar).toContain("Compensation: finished"));
  await repair();
  await rebuild(api);
  await api.compensate(parent);
  await api.waitFor(parent, async () => expect(await api.eventTypes(parent)).toContain("ChildUndone"));
});
