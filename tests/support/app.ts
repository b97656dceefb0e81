import { onTestFinished } from "vitest";
import { startApp } from "../../src/app.ts";
import { resolveConfig } from "../../src/infra/config/resolve.ts";
import { DataFolder } from "../../src/infra/data-folder.ts";
import { apiClient } from "./api-client.ts";
import { scratchFolder, scratchStores } from "./scratch.ts";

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

/** A whole config around one agent, named "agent", that has every tool. */
export function configWith({ model, tools = {}, agent = {}, models = {}, agents = {}, worker = {}, ...rest }) {
  return {
    models: { default: model, ...models },
    tools: Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, { description: name, ...tool }])),
    agents: { agent: { instructions: "Follow the script.", tools: Object.keys(tools), ...agent }, ...agents },
    auth: { tokens: TOKENS },
    worker: { drainTimeout: "100ms", ...worker },
    ...rest,
  };
}

/** The whole product in this process, on real stores and a real port. Gives an admin's client of it. */
export async function launch(parts, stores = undefined, options = {}) {
  const environment = stores ?? (await scratchStores());
  const logged = [];
  const write = (level) => (fields, message) => logged.push({ level, message, ...fields });
  const resolve = (config) => resolveConfig(configWith(config), "The test's config", environment);
  const app = await startApp({
    config: resolve(parts),
    folder: new DataFolder(scratchFolder()),
    host: "127.0.0.1",
    port: 0,
    environment,
    logger: { debug() {}, info() {}, warn: write("warn"), error: write("error") },
    ...options,
  });
  onTestFinished(app.stop);
  return {
    ...apiClient(app.url, "admin"),
    app,
    logged,
    stores: environment,
    reload: (next) => app.reload(resolve(next)),
  };
}
