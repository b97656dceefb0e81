import { expect, onTestFinished, test, vi } from "vitest";
import { examine } from "../../../src/app.ts";
import { launch } from "../../support/app.ts";
import { ACCOUNT, deployed, host, signal } from "../../support/scenes/credentials.ts";
import { scratchStores } from "../../support/scratch.ts";
import { sendJson } from "../../support/scripted-model.ts";

/** The SDK reads the process's own variables, so they are set there too. */
async function withAccount(baseUrl) {
  const variables = { ...ACCOUNT, OPENAI_BASE_URL: baseUrl };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { ...(await scratchStores()), ...variables };
}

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
