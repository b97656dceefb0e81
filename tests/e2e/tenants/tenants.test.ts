import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { dumpOf, erase, exported, sealLog, verifyLog, verifyTask } from "../../support/audit.ts";
import { operationOn, PROBES, WHOLE_LOG_QUERIES } from "../../support/schema-probes.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { eraseTenant, first, furnish, memoryTexts, remember, tenantTokens, travelDesk } from "../../support/tenants.ts";
import { deliver, fired, SECRET } from "../../support/triggers.ts";

const auth = tenantTokens("acme", "globex");
const listed = async (api, list, fields) => (await first(api, `{ ${list} { nodes { ${fields} } } }`)).nodes;

test("a name means something else in each tenant: subjects, keys, memories and prompts", async () => {
  const model = scripted(asks("whoami"), "Done.");
  const whoami = { effect: "read", run: (_input, { tenant, subject }) => ({ tenant, subject }) };
  const api = await launch({ model, tools: { whoami }, agent: { memory: { consolidate: false } }, auth });
  const tenants = ["acme", "globex", null];
  const memories = tenants.flatMap((tenant) => [
    { agent: "agent", tenant, kind: "FACT", subject: "ana", key: "city", text: `Ana lives in ${tenant}ville.` },
    { agent: "agent", tenant, kind: "PROCEDURE", key: "work", text: `Do the work the ${tenant}way.` },
  ]);
  const stored = await first(api, "mutation ($all: [MemoryInput!]!) { remember(memories: $all) { tenant status } }", {
    all: memories,
  });
  expect(stored).toEqual(memories.map(({ tenant }) => ({ tenant, status: "CURRENT" })));

  const ids = [];
  for (const tenant of tenants) {
    const id = await api.start({ tenant, subject: "ana", idempotencyKey: "same" });
    await api.until(id, "COMPLETED");
    ids.push(id);
    expect((await api.calls(id))[0].result).toEqual({ subject: "ana", ...(tenant && { tenant }) });
    expect(
      JSON.stringify(model.requests.at(-1))
        .match(/\w+(ville|way)\b/g)
        .sort(),
    ).toEqual([`${tenant}ville`, `${tenant}way`]);
  }
  expect(await listed(api, "tasks", "id tenant")).toEqual(ids.map((id, index) => ({ id, tenant: tenants[index] })));
  expect(await listed(api, 'tasks(filter: { subject: "ana" })', "id")).toEqual([{ id: ids[2] }]);
  expect(await listed(api.as("admin", { "Perdure-Tenant": "globex" }), "tasks", "id")).toEqual([{ id: ids[1] }]);
  const both = await api.query(
    '{ a: tasks(filter: { tenant: "acme" }) { nodes { goal tenant } } b: tasks(filter: { tenant: "globex" }) { nodes { goal tenant } } }',
  );
  expect([both.a.nodes, both.b.nodes]).toEqual(["acme", "globex"].map((tenant) => [{ goal: "Do the work.", tenant }]));

  await erase(api.as("acme-admin"), "ana");
  expect(await Promise.all(ids.map(async (id) => (await api.task(id)).goal))).toEqual([
    null,
    "Do the work.",
    "Do the work.",
  ]);
});

test("what a token with no tenant does to a tenant's task or memory stays in that tenant", async () => {
  const model = scripted(
    ({ messages }) =>
      messages[1].content.startsWith("Help") ? "Helped." : asks(["delegate", { agent: "helper", goal: "Help." }]),
    "Done.",
  );
  const agents = { helper: { instructions: "Help." } };
  const api = await launch({ model, agents, agent: { tools: ["delegate"], delegates: ["helper"] }, auth });
  const acme = api.as("acme-admin");
  const id = await acme.start();
  await acme.until(id, "COMPLETED");
  const fork = await first(api, `mutation { forkTask(input: { taskId: "${id}", tools: LIVE }) { id tenant } }`);
  await acme.until(fork.id, "COMPLETED");
  expect(await listed(api, "tasks", "tenant")).toEqual(Array(4).fill({ tenant: "acme" }));
  const memory = await remember(acme, { text: "Old." });
  expect(await first(api, `mutation { correctMemory(id: "${memory}", text: "New.") { tenant } }`)).toEqual({
    tenant: "acme",
  });
  expect(await memoryTexts(acme)).toEqual(["New."]);
  expect(await memoryTexts(api)).toEqual([]);
});

test("each tenant has its own triggers, and one that follows tasks follows only its tenant's", async () => {
  const triggers = { hook: { tenant: "acme", agent: "agent", goal: "Hooked.", webhook: { secret: SECRET } } };
  const api = await launch({
    model: scripted("Done."),
    agents: { second: { instructions: "Go on." } },
    triggers,
    auth,
  });
  const [acme, globex] = [api.as("acme-admin"), api.as("globex-admin")];
  const create = (client, input) => client.query(`mutation { createTrigger(input: { ${input} }) { name } }`);
  for (const client of [acme, globex, api])
    await create(client, 'name: "next", agent: "second", goal: "Next.", after: { agent: "agent" }');
  await create(globex, 'name: "hook", agent: "second", goal: "Own.", every: "9d"');
  await expect(create(acme, 'name: "hook", agent: "second", goal: "Own.", every: "9d"')).rejects.toMatchObject(
    refusal("CONFLICT", "config"),
  );

  await deliver(api, "hook", "1", {});
  await fired(globex, "hook");
  const runs = async () =>
    (await listed(api, "tasks", "tenant trigger goal status")).map((task) => Object.values(task).join(" ")).sort();
  await expect
    .poll(runs)
    .toEqual(["acme hook Hooked. COMPLETED", "acme next Next. COMPLETED", "globex hook Own. COMPLETED"]);
  await api.query('mutation { pauseTrigger(name: "next", tenant: "globex") { name } }');
  const all = await listed(api, "triggers", "name tenant paused history { totalCount }");
  expect(
    all.map(({ name, tenant, paused, history }) => `${name} ${tenant} ${paused} ${history.totalCount}`).sort(),
  ).toEqual([
    "hook acme false 3",
    "hook globex false 4",
    "next acme false 3",
    "next globex true 2",
    "next null false 1",
  ]);
});

test("what concerns the whole log needs a token that has no tenant, and a tenant still proves its own tasks", async () => {
  const api = await launch({ model: scripted("Done."), auth });
  const acme = api.as("acme-admin");
  const id = await acme.start();
  await acme.until(id, "COMPLETED");
  const whole = [
    "{ verifyLog { ok } }",
    "{ seals { nodes { number } } }",
    "{ timestamp { seal } }",
    "{ lastVerification { ok } }",
    "{ nextVerificationAt }",
    "{ readModels { name } }",
    "mutation { rebuild { events } }",
    "mutation { sealLog { number } }",
    "mutation { rotateSigningKey { id } }",
    'mutation { eraseTenant(tenant: "acme") { id } }',
    'mutation { setTenantLimits(tenant: "acme", concurrency: 99) { name } }',
  ];
  for (const query of whole)
    await expect(acme.query(query), query).rejects.toMatchObject(refusal("FORBIDDEN", "has no tenant"));
  const { errors } = acme.subscribe("subscription { verification { ok } }");
  await expect.poll(() => errors[0]?.extensions.code).toBe("FORBIDDEN");
  await sealLog(api);
  expect(await verifyTask(acme, id)).toMatchObject({ ok: true, unsealedEvents: 0 });
  expect((await exported(api, { what: "bundle", task: id }, "acme-auditor")).text).toContain('{"kind":"end"}');
  expect(await listed(acme, 'events(filter: { type: ["CommandRefused"] })', "tenant")).toHaveLength(whole.length + 1);
});

test("a subscription ends when its token is moved to another tenant", async () => {
  const parts = (tenant) => ({
    model: scripted("Done."),
    auth: { tokens: [...auth.tokens, { token: "moved", actor: "moved", roles: ["viewer"], tenant }] },
  });
  const api = await launch(parts("acme"));
  const { seen, errors } = api.as("moved").subscribe("subscription { tasksUpdated { id } }");
  await expect
    .poll(async () => (await api.start({ tenant: "acme" })) && seen.length, { interval: 200 })
    .toBeGreaterThan(0);
  await api.reload(parts("globex"));
  const later = await api.start({ tenant: "acme" });
  await expect.poll(() => errors.length).toBe(1);
  expect(seen).not.toContainEqual({ id: later });
});

test("erasing a tenant takes all its text, leaves every other's answers as they were, and the log still verifies", {
  timeout: 120_000,
}, async () => {
  const api = await launch(travelDesk({ notifications: {} }));
  const [acme, globex] = [api.as("acme-admin"), api.as("globex-admin")];
  const [gone, kept] = await Promise.all([
    furnish(acme, "ana", "goneword"),
    furnish(globex, "ana", "keptword"),
    api.start({ goal: "plain chat", subject: "ana" }),
  ]);
  const answers = async () => {
    const unaffected = Object.entries(PROBES.Query).filter(
      ([name]) => ![...WHOLE_LOG_QUERIES, "verifyTask", "signingKeys"].includes(name),
    );
    const asked = unaffected.map(async ([name, probe]) =>
      (
        await globex.post({
          query: operationOn("Query", name, "admin"),
          variables: probe({ ...kept, erasure: "x" })[0],
        })
      ).json(),
    );
    return [await Promise.all(asked), await memoryTexts(api, { subject: "ana" })];
  };
  const archive = await exported(api, { what: "tenant", tenant: "acme" });
  expect(archive.text).toContain("goneword likes the aisle.");
  expect(archive.text).not.toMatch(/keptword|plain chat|globex/);
  expect((await exported(api, { what: "tenant", tenant: "acne" })).status).toBe(404);
  await expect(eraseTenant(api, "acne")).rejects.toMatchObject(refusal("NOT_FOUND", "tenant"));
  await acme.query('mutation { placeLegalHold(subject: "ana", reason: "goneword sues.") }');
  await expect(eraseTenant(api, "acme")).rejects.toMatchObject(refusal("CONFLICT", "1 subject under a legal hold"));
  await acme.query('mutation { releaseLegalHold(subject: "ana") }');
  const before = await answers();

  const receipt = await eraseTenant(api, "acme");
  expect(receipt).toMatchObject({ completedAt: expect.any(String), tasks: 5 });
  expect(receipt.memories).toBeGreaterThanOrEqual(3);
  expect(await answers()).toEqual(before);
  expect(await api.task(gone.task)).toMatchObject({ status: "CANCELLED", goal: null, subject: null });
  expect(await listed(api, "tenants", "name")).toEqual([{ name: "globex" }]);
  expect(await listed(api, "triggers", "tenant")).toEqual(Array(2).fill({ tenant: "globex" }));
  expect(await listed(api, "evaluations", "name")).toEqual([{ name: "keptword-eval" }]);
  expect(await listed(api, "followUps(filter: { status: [OPEN] })", "tenant")).toEqual([{ tenant: "globex" }]);
  // The names of triggers and evaluations are identifiers, like those of agents, and stay.
  expect((await dumpOf(api.stores)).match(/.{0,60}(goneword(?!-(nightly|eval))|acme).{0,60}/)).toBeNull();
  await sealLog(api);
  expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true, problems: [] });
  await api.query("mutation { rebuild { events } }");
  expect(await answers()).toEqual(before);

  expect(await listed(acme, "tasks", "id")).toEqual([]);
  await acme.until(await acme.start({ goal: "fresh chat", subject: "ana", idempotencyKey: "shared-key" }), "COMPLETED");
  expect(api.logged.filter(({ level }) => level === "error")).toEqual([]);
});
