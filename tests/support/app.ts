import { onTestFinished } from "vitest";
import { startApp } from "../../src/app.ts";
import { resolveConfig } from "../../src/infra/config/resolve.ts";
import { DataFolder } from "../../src/infra/core/data-folder.ts";
import { apiClient } from "./api-client.ts";
import { keepLog } from "./keep-log.ts";
import { scratchFolder, scratchStores } from "./scratch.ts";
import { scripted, toolResults } from "./scripted-model.ts";

/** Each token is its own actor's name. */
export const TOKENS = [
  ...["admin", "viewer", "operator", "approver", "auditor"].map((role) => ({
    token: role,
    actor: role,
    roles: [role],
  })),
  { token: "second", actor: "second", roles: ["approver"] },
  { token: "relay", actor: "relay", roles: ["approver", "operator"], relay: true },
  { token: "user", actor: "user", roles: ["user"], subject: "customer-1", agents: ["agent"] },
];

const HOURS_PAST_NOON = new Date().getUTCHours() - 12;
/** A time zone in which it is about noon, so that no cap's day or month ends during a test. */
export const NOON_ZONE = `Etc/GMT${HOURS_PAST_NOON < 0 ? "" : "+"}${HOURS_PAST_NOON}`;

/** A whole config around one agent, named "agent", that has every tool. */
export function configWith({ model, tools = {}, agent = {}, models = {}, agents = {}, worker = {}, ...rest }) {
  return {
    models: { default: model, ...models },
    tools: Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, { description: name, ...tool }])),
    agents: { agent: { instructions: "Follow the script.", tools: Object.keys(tools), ...agent }, ...agents },
    auth: { tokens: TOKENS },
    worker: { drainTimeout: "100ms", ...worker },
    ...rest,
    spend: { timeZone: NOON_ZONE, ...rest.spend },
  };
}

/** The whole product in this process, on real stores and a real port. Gives an admin's client of it. */
export async function launch(parts, stores = undefined, options = {}) {
  const environment = stores ?? (await scratchStores());
  const logged = [];
  const write = (level) => (fields, message) => logged.push({ level, message, ...fields });
  const resolve = (config) => resolveConfig(configWith(config), "The test's config", environment);
  const folder = new DataFolder(scratchFolder());
  const app = await startApp({
    config: resolve(parts),
    folder,
    host: "127.0.0.1",
    port: 0,
    environment,
    logger: { debug() {}, info() {}, warn: write("warn"), error: write("error") },
    ...options,
  });
  onTestFinished(() => app.stop().then(() => keepLog(environment)));
  return {
    ...apiClient(app.url, "admin", {}, app.core.feed),
    app,
    logged,
    folder,
    stores: environment,
    reload: async (next) => app.reload(resolve(next)),
  };
}

/** Runs one task whose model makes these turns and then says "Done.". Gives what the model was told of its calls. */
export async function runTurns(turns, parts = {}, input = {}) {
  const model = scripted(...turns, "Done.");
  const api = await launch({ model, ...parts });
  const id = await api.start(input);
  await api.until(id, "COMPLETED");
  return { api, id, model, results: toolResults(model.requests.at(-1)) };
}
