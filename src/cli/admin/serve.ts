import type { Command } from "commander";
import { messageOf } from "../../domain/core/errors.ts";
import { sameJson } from "../../domain/core/json.ts";
import type { ResolvedConfig } from "../../infra/config-file/resolve.ts";
import { ADMIN_TOKEN_FILE, DataFolder } from "../../infra/core/data-folder.ts";
import { PROCESS_ROLES } from "../../runtime/cluster/ports.ts";
import { type ServerOptions, serverCommand, someOf } from "../core/options.ts";
import { print, printNotice } from "../core/output.ts";
import { signInFragment } from "./sign-in.ts";
import { type Server, startServer } from "./start-server.ts";

const FIXED_AT_START = ["server", "worker", "limits"] as const;

export function addServe(program: Command): void {
  serverCommand(program, "serve", "run a server: the API, a worker, the projections and the scheduler")
    .option("--config <file>", "the config; default: ./perdure.config.{ts,mjs,js,yaml,json}")
    .option("--watch", "reload the config when it changes")
    .option("--roles <roles>", "some of api,worker,projector,scheduler; default: all", someOf(PROCESS_ROLES))
    .option("--reset-read-models", "drop the read models first, even if they came from another log")
    .action(serve);
}

async function serve(options: ServerOptions & { config?: string; watch?: boolean }): Promise<void> {
  const { findConfigFile, loadConfigFile } = await import("../../infra/config-file/file.ts");
  const library = await import("../../index.ts");
  const file = findConfigFile(options.config);
  const data = new DataFolder(options.data);
  const load = async () => loadConfigFile(file, library, process.env, await data.privateFolder("cache"));
  const config = await load();
  const isFirstStart = !config.settings.auth && !(await data.read(ADMIN_TOKEN_FILE));
  const server = await startServer(config, options, "info");
  const { watchConfig } = await import("../../infra/config-file/watch.ts");
  const stopWatching = options.watch ? await watchConfig(file, () => reload(server, config, load)) : undefined;

  const { app, folder } = server;
  const hasApi = options.roles?.includes("api") ?? true;
  const lines = [
    `Perdure is listening on ${app.url}${hasApi ? "/graphql" : ""}`,
    options.roles && `  Roles:    ${options.roles.join(", ")}`,
    `  Agents:   ${Object.keys(config.settings.agents).join(", ") || "none"}`,
    hasApi && `  Console:  ${app.url}/${isFirstStart ? await signInFragment(folder) : ""}`,
    hasApi && `  GraphiQL: ${app.url}/graphiql/`,
    hasApi && !config.settings.auth && `  Token:    in ${folder.file(ADMIN_TOKEN_FILE)}`,
  ];
  // One write, so that a script which waits for the first line has them all.
  print(lines.filter(Boolean).join("\n"));
  await server.stopped;
  await stopWatching?.();
}

async function reload({ app }: Server, first: ResolvedConfig, load: () => Promise<ResolvedConfig>): Promise<void> {
  try {
    (await import("../../infra/config-file/fresh-imports.ts")).forgetImports();
    const config = await load();
    await app.reload(config);
    const fixed = FIXED_AT_START.filter((key) => !sameJson(config.settings[key], first.settings[key]));
    print(`Reloaded the config.${fixed.length > 0 ? ` Changes to ${fixed.join(", ")} need a restart.` : ""}`);
  } catch (error) {
    printNotice(`${messageOf(error)}\nThe config that was loaded before stays in use.`);
  }
}
