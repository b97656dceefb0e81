import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { exported } from "../../support/audit.ts";
import { command } from "../../support/command.ts";
import { damagedStreams, EDITS, editableStores, rebuild } from "../../support/damage.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { eraseTenant, first, tenantTokens } from "../../support/tenants.ts";

const parts = { model: scripted("PASS"), auth: tenantTokens("acme", "globex") };
const listed = async (api, list, fields) => (await first(api, `{ ${list} { nodes { ${fields} } } }`)).nodes;

test("what a token with no tenant does to a tenant's data is in that tenant's trail, and a slip makes no tenant", async () => {
  const api = await launch(parts);
  const id = await api.start({ tenant: "acme", subject: "ana" });
  await api.until(id, "COMPLETED");
  await listed(api, "events", "id");
  await exported(api, { what: "report", task: id });
  const refused = (client, mutation, code) =>
    expect(client.query(`mutation { ${mutation} { id } }`)).rejects.toMatchObject(refusal(code));
  await refused(api.as("viewer"), `cancelTask(taskId: "${id}")`, "FORBIDDEN");
  await refused(api.as("viewer"), 'eraseSubject(subject: "ana", tenant: "acme")', "FORBIDDEN");
  expect(
    await listed(api.as("acme-auditor"), 'events(filter: { type: ["DataExported", "CommandRefused"] })', "actor"),
  ).toEqual(["auditor", "viewer", "viewer"].map((actor) => ({ actor })));

  await refused(api.as("admin", { "Perdure-Tenant": "acne" }), 'eraseSubject(subject: "ana")', "NOT_FOUND");
  await refused(api.as("admin", { "Perdure-Tenant": "acne" }), 'eraseTenant(tenant: "acme")', "BAD_USER_INPUT");
  expect((await exported(api, { what: "usage", tenant: "acne" })).status).toBe(404);
  expect(await listed(api, "tenants", "name")).toEqual([{ name: "acme" }]);
  await expect(api.query('mutation { eraseSubject(subject: "ana") { id } }')).rejects.toMatchObject(
    refusal("NOT_FOUND", "in a tenant that you did not name"),
  );
});

test("an erasure takes what an evaluation's judge was shown, and ends the tenant's subscriptions", async () => {
  const api = await launch(parts);
  const feed = api.subscribe('subscription { tasksUpdated(filter: { tenant: "acme" }) { id } }');
  const id = await api.start({ tenant: "acme", subject: "ana", goal: "A diagnosis." });
  await api.until(id, "COMPLETED");
  const suite = join(scratchFolder(), "suite.jsonl");
  writeFileSync(suite, JSON.stringify({ task: id, expect: { judge: { agent: "agent", question: "Good?" } } }));
  expect((await command(["eval", suite, "--runs", "1", "--url", api.url, "--token", "admin"])).code).toBe(0);
  await eraseTenant(api, "acme");
  expect(await listed(api, "tasks", "goal")).toEqual(Array(4).fill({ goal: null }));
  expect((await exported(api, { what: "report", task: id })).status).toBe(200);
  await expect.poll(() => feed.errors).toMatchObject([{ message: "The tenant has been erased." }]);
});

test("a tenant is told of a stream whose first event is unreadable, and is not erased while a hold may be hidden", async () => {
  const { edit, stores } = await editableStores();
  const before = await launch(parts, stores);
  const id = await before.start({ tenant: "acme", subject: "ana" });
  await before.until(id, "COMPLETED");
  await before.query('mutation { placeLegalHold(subject: "ana", tenant: "acme", reason: "A case.") }');
  const [{ stream: hold }] = await listed(before, 'events(filter: { type: ["LegalHoldPlaced"] })', "stream");
  await before.app.stop();
  await edit(`perdure.task-${id}`, 0, () => ({ header: Buffer.from("garbage") }));
  await edit(hold, 0, EDITS.header);

  const api = await launch(parts, stores);
  await rebuild(api);
  expect(await damagedStreams(api.as("acme-admin"))).toHaveLength(2);
  expect(await damagedStreams(api.as("globex-admin"))).toEqual([]);
  await api.until(await api.start({ tenant: "acme" }), "COMPLETED");
  await expect(eraseTenant(api, "acme")).rejects.toMatchObject(refusal("CONFLICT", "may have a legal hold"));
});
