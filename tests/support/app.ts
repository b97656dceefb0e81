import { onTestFinished } from "vitest";
import { startApp } from "../../src/app.ts";
import { resolveConfig } from "../../src/infra/config-file/resolve.ts";
import { DataFolder } from "../../src/infra/core/data-folder.ts";
import { apiClient } from "./api-client.ts";
import { configWith } from "./config.ts";
import { keepLog } from "./keep-log.ts";
import { scratchFolder, scratchStores } from "./scratch.ts";
import { runTurnsOn } from "./turns.ts";

export { configWith, NOON_ZONE, TOKENS } from "./config.ts";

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
    ...apiClient(app.url, "admin", {}, { feed: app.core.feed }),
    app,
    logged,
    folder,
    stores: environment,
    reload: async (next) => app.reload(resolve(next)),
  };
}

export const runTurns = runTurnsOn(launch);
