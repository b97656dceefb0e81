import { setFlagsFromString } from "node:v8";
import type { App } from "../../app.ts";
import type { ResolvedConfig } from "../../infra/config-file/resolve.ts";
import { DataFolder, SERVER_URL_FILE } from "../../infra/core/data-folder.ts";
import { warnWithoutFsync } from "../../infra/stores/postgres/durability.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import type { ServerOptions } from "../core/options.ts";
import { print } from "../core/output.ts";
import { watchStrayErrors } from "./stray-errors.ts";

export interface Server {
  app: App;
  folder: DataFolder;
  logger: Logger;
  /** Resolves once a signal has come and the server has drained and stopped. Rejects if a failure made it stop. */
  stopped: Promise<void>;
}

let signalled: Promise<void> | undefined;
let broken: Promise<Error> | undefined;
/** The latest app, since `perdure demo` restarts its server within one process. */
let current: App | undefined;

/** Starts a server in this process. The first SIGTERM or Ctrl-C drains it; another ends it at once. */
export async function startServer(
  config: ResolvedConfig,
  { data, ...options }: ServerOptions,
  logLevel: string,
): Promise<Server> {
  // These are loaded only here, so that client commands start quickly.
  const [{ startApp }, { createLogger }] = await Promise.all([
    import("../../app.ts"),
    import("../../infra/telemetry/logger.ts"),
  ]);
  const scrub = (line: string) =>
    (current?.core.deployment() ?? config.deployment).audit.redaction.secrets?.(line) ?? line;
  const logger = createLogger(process.env.PERDURE_LOG_LEVEL || logLevel, scrub);
  // A few events are held for a while, which would make V8 allocate all of their kind as long-lived.
  setFlagsFromString("--no-allocation-site-pretenuring");
  // Where memory is plentiful, V8 would let the heap reach four times what is in use before it collects.
  setFlagsFromString("--heap-growing-percent=60");
  const folder = new DataFolder(data);
  signalled ??= firstSignal();
  broken ??= watchStrayErrors(logger);

  const app = await startApp({ ...options, config, folder, environment: process.env, logger });
  // The file only helps local commands to find the server, so a read-only folder is not a failure.
  if (options.roles?.includes("api") ?? true) await folder.write(SERVER_URL_FILE, app.url).catch(() => {});
  current = app;
  // An outage is reported by whatever needs the database.
  await warnWithoutFsync(app.core.sql, logger).catch(() => {});
  const failed = Promise.race([app.superseded, broken]).then((error) => app.stop().then(() => Promise.reject(error)));
  const stopped = Promise.race([signalled, failed]).then(() => {
    if (current !== app) return;
    print("Stopping: waiting for the calls in flight. Signal again to stop at once.");
    return app.stop();
  });
  return { app, folder, logger, stopped };
}

/** npm passes on a Ctrl-C that the terminal has sent already, so a signal right after the first is its echo. */
const ECHO_MS = 500;

function firstSignal(): Promise<void> {
  let firstAt: number | undefined;
  return new Promise((resolve) => {
    const onSignal = () => {
      firstAt ??= performance.now();
      if (performance.now() - firstAt > ECHO_MS) process.exit(1);
      resolve();
    };
    process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  });
}
