import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { examine } from "../../../src/app.ts";
import { Client } from "../../../src/cli/core/client.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { channelTo } from "../../../src/infra/notifications/channels.ts";
import { endpointOf } from "../../../src/infra/providers/address.ts";
import { McpConnection } from "../../../src/infra/tools/mcp/connection.ts";
import { download } from "../../../src/infra/triggers/download.ts";
import { configWith, launch } from "../../support/app.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { completion, sendJson } from "../../support/scripted-model.ts";

const ACCOUNT = {
  OPENAI_API_KEY: "sk-private-key-1",
  OPENAI_ADMIN_KEY: "sk-private-admin-1",
  OPENAI_ORG_ID: "org-private",
  OPENAI_PROJECT_ID: "proj-private",
  OPENAI_CUSTOM_HEADERS: "X-Gateway-Key: private-gateway-1\nX-Team: private-team",
};

/** A server that keeps the headers that it gets. By default it is a model, an embedder and a Perdure server in one. */
async function host(answer = (_request, response) => sendJson(response, { ...completion("Done."), data: [] })) {
  const seen = [];
  const server = createServer(async (request, response) => {
    seen.push({ ...request.headers, method: request.method, body: await text(request) });
    answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen, heard: () => JSON.stringify(seen) };
}

/** The SDK reads the process's own variables, so they are set there too. */
async function withAccount(baseUrl) {
  const variables = { ...ACCOUNT, OPENAI_BASE_URL: baseUrl };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { ...(await scratchStores()), ...variables };
}

const deployed = (parts, environment = {}) => resolveConfig(configWith(parts), "The config", environment);
const signal = new AbortController().signal;

test("the OPENAI_ variables go to OPENAI_BASE_URL, and not to the host of a fallback, an embedder or a probe", async () => {
  const ours = await host((_request, response) => sendJson(response, { error: "Down." }, 500));
  const other = await host();
  const environment = await withAccount(`${ours.url}/v1`);
  const elsewhere = { model: "m", baseUrl: `${other.url}/v1` };
  const parts = {
    model: { model: "m", retries: 0, fallback: "other", headers: { "x-team": "shop" } },
    models: { other: elsewhere, keyed: { ...elsewhere, apiKey: "its-own-key" } },
    memory: { embedder: elsewhere },
  };
  const api = await launch(parts, environment);
  await api.until(await api.start(), "COMPLETED");
  const config = deployed(parts, environment);
  await config.deployment.memory.embedder.embed(["text"], signal);
  for await (const _finding of examine(config, environment, api.folder));

  expect(ours.seen[0]).toMatchObject({
    authorization: "Bearer sk-private-key-1",
    "openai-organization": "org-private",
    "openai-project": "proj-private",
    "x-gateway-key": "private-gateway-1",
    "x-team": "shop",
  });
  expect(other.heard()).not.toContain("private");
  expect(new Set(other.seen.map(({ authorization }) => authorization))).toEqual(
    new Set([undefined, "Bearer its-own-key"]),
  );
});

test.each([
  ["https://api.openai.com/v1", true],
  ["https://eu.api.openai.com/v1/", true],
  ["https://GATEWAY.example:443/openai/", true],
  ["https://gateway.example/groq", false],
  ["http://gateway.example/openai", false],
  ["http://api.openai.com/v1", false],
  ["https://api.openai.com:8443/v1", false],
  ["https://api.openai.com.example/v1", false],
])("%s gets the account's key: %s", (baseUrl, gets) => {
  const environment = { ...ACCOUNT, OPENAI_BASE_URL: "https://gateway.example/openai" };
  expect(endpointOf({ baseUrl, headers: {} }, environment).apiKey).toBe(gets ? ACCOUNT.OPENAI_API_KEY : undefined);
});

test("with no address at all, OpenAI is meant, and gets the key", () => {
  expect(endpointOf({ headers: {} }, ACCOUNT)).toMatchObject({
    baseUrl: "https://api.openai.com/v1",
    apiKey: ACCOUNT.OPENAI_API_KEY,
    organization: "org-private",
  });
});

test("no credential follows a redirect to another host", async () => {
  const other = await host();
  const first = await host((request, response) => response.writeHead(307, { location: other.url + request.url }).end());
  const headers = { "api-key": "private-header-1" };
  const model = { model: "m", headers };
  const { deployment } = deployed({ model, memory: { embedder: model } }, await withAccount(first.url));

  const answer = await deployment.models.get("default").complete({ messages: [] }, { signal, onText() {} });
  expect(answer.reply.text).toBe("Done.");
  await deployment.memory.embedder.embed(["text"], signal);
  await download(new URL(first.url), headers, signal);
  const notify = channelTo({ url: first.url, headers, format: "slack" });
  await expect(notify("id", { details: {} }, 0, signal)).rejects.toThrow("not among the hosts");
  const mcp = new McpConnection("crm", { url: first.url, headers, env: {} }, () => {});
  await expect(mcp.listTools()).rejects.toThrow("not followed");

  expect(first.seen.map((request) => request["api-key"])).toEqual(Array(5).fill("private-header-1"));
  expect(other.seen.map(({ method }) => method)).toEqual(["POST", "POST", "GET"]);
  expect(other.heard()).not.toContain("private");
});

test("a model's key follows a redirect within its own origin, as to the result of a long request", async () => {
  const server = await host(({ url }, response) =>
    url === "/result"
      ? sendJson(response, completion("Done."))
      : response.writeHead(303, { location: "/result" }).end(),
  );
  const { deployment } = deployed({ model: { model: "m", baseUrl: server.url, apiKey: "its-own-key" } });
  await deployment.models.get("default").complete({ messages: [] }, { signal, onText() {} });
  expect(server.seen[1]).toMatchObject({ method: "GET", body: "", authorization: "Bearer its-own-key" });
});

test("the data folder's admin token goes to the folder's server, and to no other on the same machine", async () => {
  const [ours, other] = [await host(), await host()];
  const folder = new DataFolder(scratchFolder());
  await folder.write("admin-token", "private-token");
  await folder.write("server-url", ours.url);
  const ask = async (url) => (await Client.connect({ url, data: folder.path })).request("{ __typename }");

  await ask(undefined);
  await ask(`${ours.url}/graphql`);
  await expect(ask(other.url)).rejects.toThrow(`There is no token for ${other.url}`);
  expect(ours.seen.map(({ authorization }) => authorization)).toEqual(Array(2).fill("Bearer private-token"));
  expect(other.seen).toEqual([]);
});
