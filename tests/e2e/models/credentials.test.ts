import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { examine } from "../../../src/app.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith, launch } from "../../support/app.ts";
import { scratchStores } from "../../support/scratch.ts";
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
