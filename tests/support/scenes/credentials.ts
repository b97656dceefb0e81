import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith } from "../config.ts";
import { completion, sendJson } from "../scripted-model.ts";

export const ACCOUNT = {
  OPENAI_API_KEY: "sk-private-key-1",
  OPENAI_ADMIN_KEY: "sk-private-admin-1",
  OPENAI_ORG_ID: "org-private",
  OPENAI_PROJECT_ID: "proj-private",
  OPENAI_CUSTOM_HEADERS: "X-Gateway-Key: private-gateway-1\nX-Team: private-team",
};

/** A server that keeps the headers that it gets. By default it is a model, an embedder and a Perdure server in one. */
export async function host(answer = (_request, response) => sendJson(response, { ...completion("Done."), data: [] })) {
  const seen = [];
  const server = createServer(async (request, response) => {
    seen.push({ ...request.headers, method: request.method, body: await text(request) });
    answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen, heard: () => JSON.stringify(seen) };
}

export const deployed = (parts, environment = {}) => resolveConfig(configWith(parts), "The config", environment);

export const signal = new AbortController().signal;
