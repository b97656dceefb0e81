import { providerOf } from "../domain/agent/definition.ts";
import type { ModelRequest } from "../domain/agent/request/message.ts";
import { messageOf } from "../domain/core/errors.ts";
import { singleLine } from "../domain/core/text.ts";
import { settingsOf } from "../infra/config/deploy-model.ts";
import type { ResolvedConfig } from "../infra/config-file/resolve.ts";
import type { DataFolder } from "../infra/core/data-folder.ts";
import type { Environment } from "../infra/core/environment.ts";
import { Teardown } from "../infra/core/teardown.ts";
import { probeLongPrompt, probeToolCalling, probeTranscription } from "../infra/providers/probes.ts";
import { runningEmbeddedUrl } from "../infra/stores/postgres/embedded/server.ts";
import { openStorage } from "../infra/stores/storage.ts";
import { type FoundServer, McpServers } from "../infra/tools/mcp/servers.ts";
import { Tables } from "../projections/engine/tables.ts";
import { SYSTEM_CLOCK } from "../runtime/core/clock.ts";
import { withDeadline } from "../runtime/core/deadline.ts";
import { bindStores } from "./binding.ts";
import type { Finding } from "./core/feature.ts";
import { FEATURES } from "./features.ts";

const MODEL_DEADLINE_MS = 180_000;

/** Tries each thing that a config depends on, and goes on past any that fails. */
export async function* examine(
  config: ResolvedConfig,
  environment: Environment,
  folder: DataFolder,
): AsyncGenerator<Finding> {
  const { settings, deployment } = config;
  yield await finding("stores", () => checkStores(environment, folder));

  const discovery = new Map<string, FoundServer>();
  for (const [name, address] of Object.entries(settings.mcpServers)) {
    yield await finding(`MCP server ${name}`, async () => {
      const servers = await McpServers.open({ [name]: address });
      const found = servers.discovery.get(name);
      await servers.close();
      if (!found || found.state === "away") throw new Error(found?.reason);
      if (found.state === "per account")
        return `Each task lists its tools with its own credential, so it was not tried.${found.doubt ? ` Without one: ${singleLine(found.doubt, 300)}` : ""}`;
      discovery.set(name, found);
      return `It offers ${found.tools.length} tools.${found.leftOut.map((line) => ` Left out: ${line}.`).join("")}`;
    });
  }
  if (discovery.size > 0)
    yield await finding("MCP tools", async () => `${config.deployWith(discovery).tools.size} tools fit the config.`);

  for (const feature of FEATURES) yield* feature.examine?.(deployment, environment) ?? [];

  const transcribers = [...deployment.agents.values()]
    .flatMap((agent) => agent.transcribers ?? [])
    .map(({ name }) => name);
  for (const [name, entry] of Object.entries(settings.models)) {
    const [check, model] = [`model ${name}`, deployment.models.get(name)];
    if (entry.script || !model) {
      yield { check, ok: true, detail: "It is a script, not a model." };
      continue;
    }
    if (model.credentials.length > 0) {
      yield { check, ok: true, detail: `It was not tried, since it takes the credential ${model.credentials[0]}.` };
      continue;
    }
    const modelSettings = settingsOf(name, entry);
    const within = <T>(work: (signal: AbortSignal) => Promise<T>) =>
      withDeadline(SYSTEM_CLOCK, MODEL_DEADLINE_MS, undefined, work);
    const { transcribe } = model;
    if (transcribe && transcribers.includes(name)) {
      yield await finding(check, () =>
        probeTranscription((audio) => within((signal) => transcribe(modelSettings, audio, { signal }))),
      );
      continue;
    }
    const ask = (request: Pick<ModelRequest, "messages" | "tools">) =>
      within((signal) =>
        model.complete({ ...modelSettings, provider: providerOf(modelSettings), ...request }, { signal, onText() {} }),
      );
    const calling = await finding(check, () => probeToolCalling(ask));
    yield calling;
    // A hosted model refuses what is too long, and would charge for the probe.
    const isLocal = transcribe && (entry.baseUrl || environment.OPENAI_BASE_URL)?.startsWith("http:");
    if (calling.ok && isLocal) yield await finding(check, () => probeLongPrompt(ask, entry.contextTokens));
  }
}

async function finding(check: string, probe: () => Promise<string>): Promise<Finding> {
  try {
    return { check, ok: true, detail: await probe() };
  } catch (error) {
    return { check, ok: false, detail: messageOf(error) };
  }
}

async function checkStores(environment: Environment, folder: DataFolder): Promise<string> {
  const running = !environment.DATABASE_URL && (await runningEmbeddedUrl(folder));
  const teardown = new Teardown();
  try {
    const storage = await openStorage({ ...environment, ...(running && { DATABASE_URL: running }) }, folder, teardown);
    await bindStores(storage);
    const damaged = await Tables.live(storage.database, storage.store.logId).damaged.list();
    const [first] = damaged;
    if (first) {
      const example = `${first.stream}, revision ${first.revision}: ${first.problem}`;
      throw new Error(`Damaged streams are set aside (${damaged.length}), such as ${example}. See "perdure damage".`);
    }
    return `The log is in ${storage.store.label}, and the master key fits.`;
  } finally {
    await teardown.run();
  }
}
