import { join } from "node:path";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { defineWorkflow } from "../../../src/index.ts";
import { launch } from "../../support/app.ts";
import { gate } from "../../support/async.ts";
import { guardedMcp, listening, removeCredential, requestsOf, setCredential } from "../../support/credentials.ts";
import { ROOT } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, scripted, scriptedEndpoint, sendJson } from "../../support/scripted-model.ts";
import { tenantTokens, wordIn } from "../../support/tenants.ts";

const bearer = (credential) => ({ Authorization: { credential, scheme: "Bearer" } });

test("two tenants' calls to one MCP server each carry their own token, also when they overlap", async () => {
  const allUnderWay = gate();
  const mcp = await guardedMcp({
    accountOf: (token) => /^token-of-(\w+)$/.exec(token)?.[1],
    onCall: (calls) => (calls.length === 8 ? allUnderWay.open() : allUnderWay.opened),
  });
  const api = await launch({
    model: scripted((request) => asks(["crm__whoami", { for: wordIn(request) }]), "Done."),
    mcpServers: { crm: { url: mcp.url, headers: bearer("crm") } },
    agent: { tools: ["crm.*"] },
    auth: tenantTokens("acme", "globex"),
  });
  const start = (tenant) => api.as(`${tenant}-operator`).start({ goal: tenant });
  const tenants = ["acme", "globex"];
  const ids = await Promise.all([...tenants, ...tenants, ...tenants, ...tenants].map(start));
  await api.until(ids[0], "CREDENTIAL");
  for (const tenant of tenants) await setCredential(api.as(`${tenant}-operator`), "crm", `token-of-${tenant}`);
  for (const [index, id] of ids.entries()) {
    await api.until(id, "COMPLETED");
    expect(await api.calls(id)).toMatchObject([{ result: `${tenants[index % 2]} with [secret]` }]);
  }
  expect(mcp.calls.map(({ token }) => token)).toEqual(mcp.calls.map((call) => `token-of-${call.for}`));
  expect(mcp.calls).toHaveLength(8);

  const stranger = await api.start({ tenant: "initech" });
  await api.until(stranger, "CREDENTIAL");
  await setCredential(api, "crm", "a mistyped token", { tenant: "initech" });
  await api.waitFor(stranger, async () =>
    expect((await api.task(stranger)).error).toContain("does not take the present one"),
  );
  await setCredential(api, "crm", "token-of-initech", { tenant: "initech" });
  expect(await api.untilCall(stranger, "SUCCEEDED")).toMatchObject({ result: "initech with [secret]", attempts: 1 });
});

test("a fallback whose credential the task lacks is passed over", async () => {
  const failing = await scriptedEndpoint((_request, response, count) =>
    count === 1 ? sendJson(response, { error: { message: "Busy." } }, 503) : "Hello.",
  );
  const api = await launch({
    model: { ...failing.model, retries: 0, fallback: "other" },
    models: { other: { ...failing.model, apiKey: { credential: "other" } } },
  });
  await api.until(await api.start(), "COMPLETED");
  expect(failing.requests).toHaveLength(2);
});

test("a model does not get a key that an end user set before the config named it", async () => {
  const endpoint = await scriptedEndpoint(() => "Hello.");
  const parts = { model: endpoint.model, auth: tenantTokens("acme") };
  const api = await launch(parts);
  await setCredential(api.as("acme-ana"), "openai", "sk-of-ana-12");
  await api.reload({ ...parts, model: { ...endpoint.model, apiKey: { credential: "openai" } } });
  const id = await api.as("acme-ana").start();
  await api.until(id, "CREDENTIAL");
  await setCredential(api.as("acme-operator"), "openai", "sk-of-acme-1");
  await api.until(id, "COMPLETED");
  expect(endpoint.headers).toMatchObject([{ authorization: "Bearer sk-of-acme-1" }]);
  expect((await api.eventTypes(id)).filter((type) => type === "CredentialAwaited")).toHaveLength(1);
  await setCredential(api.as("acme-operator"), "openai", "sk-for-ana-1", { subject: "ana" });
  await expect(removeCredential(api.as("acme-ana"), "openai")).rejects.toThrow("cannot remove a model's credential");
});

test("an MCP program runs once for each value of the credential in its environment", async () => {
  const env = { KEY: { credential: "key" }, PORT: 80 };
  const args = [join(ROOT, "tests/support/mcp-server.mjs"), "stdio"];
  const api = await launch({
    model: scripted(asks("local__look"), "Done."),
    mcpServers: { local: { command: process.execPath, args, env, cwd: scratchFolder() } },
    agent: { tools: ["local.look"] },
  });
  await setCredential(api, "key", "the-key-of-ana", { subject: "ana" });
  const [anas, bobs] = [await api.start({ subject: "ana" }), await api.start({ subject: "bob" })];
  await Promise.all([api.until(anas, "COMPLETED"), api.until(bobs, "CREDENTIAL")]);
  expect(JSON.parse((await api.calls(anas))[0].result)).toMatchObject({ KEY: "[secret]", PORT: "80" });
});

test("an HTTP tool, a fetch and an undo send the credential that their own host names", async () => {
  const seen = [];
  const url = await listening(({ url: path, headers }, response) => {
    seen.push([path, headers.authorization ?? headers["x-key"]]);
    sendJson(response, { echo: headers.authorization ?? headers["x-key"] });
  });
  const unused = { host: "unused.example", headers: bearer("never") };
  const api = await launch({
    model: scripted(asks("order"), asks(["page", { url: `${url}/page` }]), "Done."),
    tools: {
      order: {
        http: { url: `${url}/order`, headers: bearer("shop") },
        compensate: { url: `${url}/undo`, headers: bearer("undo") },
      },
      page: { fetch: { hosts: [unused, { host: url, headers: { "X-Key": { credential: "docs" } } }] } },
    },
  });
  await setCredential(api, "docs", "docs-key-1234\n");
  const id = await api.start();
  await api.until(id, "CREDENTIAL");
  await setCredential(api, "shop", "shop-key-1234");
  await api.until(id, "COMPLETED");
  expect((await api.calls(id)).map(({ result }) => result)).toEqual([
    { echo: "Bearer [secret]" },
    { echo: "[secret]" },
  ]);

  await api.compensate(id);
  await expect.poll(() => requestsOf(api, id)).toMatchObject([{ name: "undo" }]);
  await setCredential(api, "undo", "undo-key-1234");
  await expect
    .poll(() => seen)
    .toEqual([
      ["/order", "Bearer shop-key-1234"],
      ["/page", "docs-key-1234"],
      ["/undo", "Bearer undo-key-1234"],
    ]);

  await setCredential(api, "shop", "two\nlines");
  const failing = await api.start();
  await api.until(failing, "COMPLETED");
  expect((await api.calls(failing))[0]).toMatchObject({
    status: "FAILED",
    error: expect.stringContaining("cannot be sent in a header"),
  });
});

test("a model is asked with the task's own key, by an agent, a workflow and the gateway", async () => {
  const endpoint = await scriptedEndpoint(({ messages }, response) =>
    messages.at(-1).content.includes("Refuse")
      ? sendJson(response, { error: { message: "Bad key sk-of-acme-1" } }, 401)
      : "Hello.",
  );
  const messages = [
    { role: "system", content: "Greet." },
    { role: "user", content: "Hi." },
  ];
  const api = await launch({
    model: { ...endpoint.model, apiKey: { credential: "openai" } },
    workflows: {
      flow: defineWorkflow({
        run: async (flow) =>
          (await new OpenAI(flow.openai("default")).chat.completions.create({ model: "default", messages })).choices[0]
            .message.content,
      }),
    },
    auth: tenantTokens("acme", "globex"),
  });
  const acme = api.as("acme-operator");
  const viaGateway = (token) =>
    fetch(`${api.url}/v1/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify({ model: "default", messages }),
    });
  const ids = [await acme.start(), await acme.start({ agent: "flow" })];
  for (const id of ids)
    expect(await api.until(id, "CREDENTIAL")).toMatchObject({
      error: expect.stringContaining("the credential openai"),
    });
  await expect(setCredential(api.as("acme-ana"), "openai", "sk-of-ana-12")).rejects.toThrow(
    "cannot set a model's credential",
  );
  await setCredential(acme, "openai", "sk-of-acme-1");
  for (const id of ids) await api.until(id, "COMPLETED");
  expect((await viaGateway("acme-operator")).status).toBe(200);
  expect(await (await viaGateway("globex-operator")).text()).toContain("needs the credential openai");
  expect(endpoint.headers.map(({ authorization }) => authorization)).toEqual(Array(3).fill("Bearer sk-of-acme-1"));
  expect((await api.until(await acme.start({ goal: "Refuse." }), "PAUSED")).error).toContain("Bad key [secret]");
});
