import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { file } from "../../../src/index.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { credentialNames, removeCredential, requestsOf, setCredential } from "../../support/credentials.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { eraseTenant, first, tenantTokens, wordIn } from "../../support/tenants.ts";

/** The first word of a task's goal is the tool that it calls. `got` has the values that the tool `use` was given. */
async function desk(tools = {}, more = {}) {
  const got = [];
  const use = { run: async (_input, { credential }) => void got.push(await credential("crm")) };
  const model = scripted((request) => asks(wordIn(request)), "Done.");
  const parts = { model, tools: { use, ...tools }, auth: tenantTokens("acme", "globex"), ...more };
  const api = await launch(parts);
  const run = async (input) => (await api.until(await api.start({ goal: "use", ...input }), "COMPLETED")).id;
  return { api, got, run, parts };
}

const ofType = async (api, id, wanted) =>
  (await api.events(id)).filter(({ type }) => type === wanted).map(({ data }) => data);

test("a tool gets the subject's credential, else the tenant's, else the deployment's, until its holder is erased", async () => {
  const { api, got, run } = await desk();
  await setCredential(api, "crm", "of the deployment");
  await setCredential(api.as("acme-operator"), "crm", "of acme");
  await setCredential(api.as("acme-ana"), "crm", "of ana in acme");
  await setCredential(api, "crm", "of ana in globex", { tenant: "globex", subject: "ana" });
  const anas = await run({ tenant: "acme", subject: "ana" });
  for (const input of [
    { tenant: "acme", subject: "bob" },
    { tenant: "acme" },
    { tenant: "globex" },
    { subject: "ana" },
  ])
    await run(input);
  expect(got.splice(0)).toEqual(["of ana in acme", "of acme", "of acme", "of the deployment", "of the deployment"]);
  expect(await ofType(api, anas, "CredentialUsed")).toEqual([
    { name: "crm", level: "subject", by: "tool use", setAt: expect.any(Number) },
  ]);

  expect([
    await removeCredential(api.as("acme-operator"), "crm"),
    await removeCredential(api.as("acme-operator"), "crm"),
  ]).toEqual([true, false]);
  await run({ tenant: "acme" });
  expect(got).toEqual(["of the deployment"]);
  const logged = await first(
    api.as("acme-auditor"),
    '{ events(filter: { type: ["CredentialSet", "CredentialRemoved"] }) { nodes { type data content } } }',
  );
  expect(logged.nodes.map(({ type, data, content }) => [type, data.level, content])).toEqual([
    ["CredentialSet", "tenant", { name: "crm" }],
    ["CredentialSet", "subject", { name: "crm" }],
    ["CredentialRemoved", "tenant", { name: "crm" }],
  ]);

  await Promise.all([
    api.as("acme-admin").query('mutation { eraseSubject(subject: "ana") { id } }'),
    eraseTenant(api, "globex"),
  ]);
  expect(await sql(api.stores.DATABASE_URL, "select from perdure_keys.credentials")).toHaveLength(1);
});

test("a call that lacks a credential waits, says so, and after a restart runs once", async () => {
  const { api: before, got, parts } = await desk();
  const [id, cancelled] = [await before.start({ goal: "use", tenant: "acme" }), await before.start({ goal: "use" })];
  expect(await before.until(id, "CREDENTIAL")).toMatchObject({
    error: "It lacks the credential crm, and goes on by itself once that is given.",
    stateBar: expect.stringContaining("Status: Waiting for the credential crm"),
  });
  await before.until(cancelled, "CREDENTIAL");
  await before.compensate(cancelled);
  await before.waitFor(cancelled, async () =>
    expect(await before.fields(cancelled, "compensation { finished calls { totalCount } }")).toEqual({
      compensation: { finished: true, calls: { totalCount: 0 } },
    }),
  );
  await before.app.stop();

  const api = await launch(parts, before.stores);
  await setCredential(api, "crm", "of another tenant", { tenant: "globex" });
  await api.resume(id);
  await api.waitFor(id, async () => expect(await ofType(api, id, "CredentialAwaited")).toHaveLength(2));
  expect(await requestsOf(api, id)).toEqual([{ name: "crm", server: null, link: null }]);
  await setCredential(api, "crm", "of the deployment");
  expect(await api.until(id, "COMPLETED")).toMatchObject({
    error: null,
    stateBar: expect.stringContaining("Calls: use 1"),
  });
  expect(got).toEqual(["of the deployment"]);
  expect(await requestsOf(api, cancelled)).toEqual([]);
});

test("an irreversible tool never does its work twice for lack of a credential: it waits, or else is in doubt", async () => {
  const [done, name] = [[], "mail"];
  const length = async ({ credential }, options) => (await credential("mail", options)).length;
  const waiting = {
    named: {
      async run(_input, { credential }) {
        done.push("named");
        await sleep(1);
        return (await credential("mail")).length;
      },
    },
    beside: {
      run: async (_input, context) => (await Promise.all([done.push("beside"), context.credential("mail")]))[1].length,
    },
    first: { run: (_input, { credential }) => credential(name).then((value) => done.push("first") && value.length) },
    safe: { run: (_input, context) => length(context, { safeToRepeat: true }) },
    idempotent: { run: (_input, context) => length(context), effect: "idempotent" },
  };
  const doubted = {
    helper: { run: (_input, context) => done.push("helper") && length(context) },
    computed: { run: (_input, { credential }) => Promise.all([credential(name), done.push("computed")]) },
    rethrown: {
      run: (_input, { credential }) =>
        credential("mail").catch((cause) => Promise.reject(new Error("No mail.", { cause }))),
    },
  };
  const optional = { run: (_input, { credential }) => credential("mail").catch(() => "none") };
  const { api } = await desk({ ...waiting, ...doubted, optional });
  const start = (tools) => Promise.all(Object.keys(tools).map((goal) => api.start({ goal })));
  const [waits, doubts, [without]] = await Promise.all([waiting, doubted, { optional }].map(start));
  for (const id of doubts)
    expect((await api.untilCall(id, "IN_DOUBT")).error).toContain("lacks the credential mail, and may have begun");
  expect(await api.untilCall(without, "SUCCEEDED")).toMatchObject({ result: "none" });
  for (const id of waits) await api.until(id, "CREDENTIAL");
  expect(done.toSorted()).toEqual(["computed", "helper"]);
  await setCredential(api, "mail", "12345");
  for (const id of waits) expect(await api.untilCall(id, "SUCCEEDED")).toMatchObject({ result: 5 });
  expect(done.toSorted()).toEqual(["beside", "computed", "first", "helper", "named"]);
  expect((await api.task(doubts[0])).waitingFor).toEqual(["RESOLUTION"]);
});

test("an undo in code waits for its credential before it begins", async () => {
  const undone = [];
  const compensate = async (_input, { credential }) => {
    undone.push("begun");
    undone.push(await credential("mail"));
  };
  const { api, run } = await desk({ send: { run: () => "Sent.", compensate } });
  const id = await run({ goal: "send" });
  await api.compensate(id);
  await expect.poll(() => requestsOf(api, id)).toMatchObject([{ name: "mail" }]);
  await setCredential(api, "mail", "12345");
  await expect.poll(() => undone).toEqual(["begun", "12345"]);
});

test("a value is redacted from results, files and errors, and from what a later call of the task returns", async () => {
  const value = `p"ss/wörd ${"x".repeat(7980)}`;
  let kept = "";
  const tools = {
    echo: {
      async run(_input, { credential }) {
        kept = await credential("long");
        const forms = [kept, encodeURIComponent(kept), Buffer.from(kept).toString("base64"), JSON.stringify(kept)];
        await setCredential(api, "long", "one that is nearer", { subject: "ana" });
        return { forms, [kept]: `${await credential("pin")} and 47110` };
      },
    },
    fail: { effect: "read", retries: 0, run: () => Promise.reject(new Error(`${".".repeat(32_000)}${kept}`)) },
    save: { run: () => file(`key=${kept}`, { name: "notes.txt" }) },
  };
  const api = await launch({ model: scripted(asks("echo"), asks("fail", "save"), "Done."), tools });
  await Promise.all([setCredential(api, "long", value), setCredential(api, "pin", "4711")]);
  const id = await api.start({ subject: "ana" });
  await api.until(id, "COMPLETED");
  const [echo, fail] = await api.calls(id);
  expect(echo.result).toEqual({
    forms: ["[secret]", "[secret]", "[secret]", '"[secret]"'],
    "[secret]": "[secret] and 47110",
  });
  expect(fail.error).toMatch(/^\.+\[secret\]$/);
  const { nodes } = (await api.fields(id, "toolCalls { nodes { attachments { id } } }")).toolCalls;
  expect(await (await api.download(nodes[2].attachments[0].id)).text()).toBe("key=[secret]");
});

test("a token sets and lists only what its role and tenant reach, and a bad name or value is refused", async () => {
  const { api } = await desk();
  await setCredential(api, "crm", "of the deployment");
  await setCredential(api.as("acme-ana"), "own", "of ana");
  const set = (token, holder, name = "crm", value = "another value") =>
    setCredential(api.as(token), name, value, holder);
  for (const [token, holder] of [
    ["operator", {}],
    ["acme-admin", { tenant: "globex" }],
    ["acme-ana", { subject: "bob" }],
    ["acme-viewer", {}],
  ])
    await expect(set(token, holder)).rejects.toMatchObject(refusal("FORBIDDEN"));
  await expect(removeCredential(api.as("operator"), "crm")).rejects.toMatchObject(refusal("FORBIDDEN"));
  expect(await credentialNames(api.as("acme-admin"))).toEqual([]);
  expect(await credentialNames(api.as("acme-bob"))).toEqual([]);
  expect(await credentialNames(api.as("globex-admin"), { subject: "ana" })).toEqual([]);
  expect(await credentialNames(api.as("acme-viewer"), { subject: "ana" })).toEqual(["own"]);

  for (const [name, value, cause] of [
    ["mcp:notes", "a value", "1 to 64 letters"],
    ["crm", " \n", "is empty"],
    ["crm", "a\0b", "control character"],
    ["crm", "x".repeat(8001), "8000 bytes"],
  ])
    await expect(set("admin", {}, name, value)).rejects.toMatchObject(refusal("BAD_USER_INPUT", cause));
});

test("a workflow that has thrown withdraws a call that waits for a credential", async () => {
  const run = (flow) =>
    Promise.all([flow.tool("use", {}), flow.sleep(1500).then(() => Promise.reject(new Error("Fraud.")))]);
  const { api, got } = await desk({}, { workflows: { flow: { tools: ["use"], run } } });
  const id = await api.start({ agent: "flow" });
  expect((await api.until(id, "FAILED")).error).toContain("Fraud.");
  expect([(await api.calls(id))[0].status, await ofType(api, id, "CredentialAwaited"), got]).toEqual([
    "CANCELLED",
    [expect.anything()],
    [],
  ]);
});

test("an end user is told what a child of their task lacks, and can give it", async () => {
  const parent = { script: [{ delegate: { agent: "helper", goal: "use" } }, "Done."] };
  const { api, got } = await desk(
    {},
    {
      models: { parent },
      agent: { model: "parent", tools: [], delegates: ["helper"] },
      agents: { helper: { instructions: "Help.", tools: ["use"] } },
    },
  );
  const ana = api.as("acme-ana");
  const id = await ana.start();
  await expect.poll(() => requestsOf(ana, id)).toMatchObject([{ name: "crm" }]);
  await setCredential(ana, "crm", "of ana");
  await api.until(id, "COMPLETED");
  expect(got).toEqual(["of ana"]);
});
