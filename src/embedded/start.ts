import { randomBytes } from "node:crypto";
import { type App, startApp } from "../app.ts";
import { resolveConfig } from "../infra/config-file/resolve.ts";
import { DataFolder, DEFAULT_DATA_FOLDER, SERVER_URL_FILE } from "../infra/core/data-folder.ts";
import { SetupError } from "../infra/core/setup-error.ts";
import { warnWithoutFsync } from "../infra/stores/postgres/durability.ts";
import { createLogger } from "../infra/telemetry/logger.ts";
import { PROCESS_ROLES } from "../runtime/cluster/ports.ts";
import { hostClient } from "./client.ts";
import type { Perdure, PerdureOptions } from "./perdure.ts";

export async function startEmbedded(given: unknown, options: PerdureOptions): Promise<Perdure> {
  const { data = DEFAULT_DATA_FOLDER, env: environment = process.env, roles = PROCESS_ROLES } = options;
  const stray = roles.find((role) => !PROCESS_ROLES.includes(role));
  if (stray !== undefined)
    throw new SetupError(`"${stray}" is not a role. The roles are: ${PROCESS_ROLES.join(", ")}.`);
  const config = resolveConfig(given, "The config", environment);
  const { url } = config.settings.server;
  if (url === undefined && config.deployment.oauth.size > 0)
    throw new SetupError(
      "An MCP server's OAuth needs server.url in the config: the address at which the handler is mounted.",
    );

  let app: App | undefined;
  const scrub = (line: string) => (app?.core.deployment() ?? config.deployment).audit.redaction.secrets?.(line) ?? line;
  const logger = createLogger(environment.PERDURE_LOG_LEVEL || "warn", scrub);
  const folder = new DataFolder(data);
  // This token never leaves the process.
  const own = randomBytes(32).toString("base64url");
  app = await startApp({
    ...{ config, folder, environment, logger, roles: [...new Set(["api" as const, ...roles])] },
    hosted: {
      grant: { token: own, actor: "app", roles: ["admin"], relay: true },
      withConsole: options.console ?? false,
    },
  });
  const { guest, core, stop, superseded } = app;
  if (!guest) throw new Error("An app with the role api and no port has a handler.");
  // The file only helps local commands to find the server, and an outage is reported by whatever needs the database.
  await Promise.allSettled([url && folder.write(SERVER_URL_FILE, url), warnWithoutFsync(core.sql, logger)]);

  void superseded.then((cause) => logger.error({ err: cause }, "Perdure has stopped"));
  const as: Perdure["as"] = (caller) => hostClient(guest.transportFor(credentialsOf(caller, own)), guest.stopping);
  return { ...as({}), as, handler: guest.handler, upgrade: guest.upgrade, close: stop };
}

/** A slip, such as a header that is missing or a key that is not known, must not leave the caller with the host's rights. */
function credentialsOf(caller: Parameters<Perdure["as"]>[0], own: string) {
  const { token, tenant, onBehalfOf, ...rest } = caller;
  const [stray] = Object.keys(rest);
  if (stray !== undefined) throw new TypeError(`"as" takes token, tenant and onBehalfOf, and not ${stray}.`);
  if ("token" in caller) return { authorization: token && `Bearer ${token}`, tenant, onBehalfOf };
  return { authorization: `Bearer ${own}`, tenant: "tenant" in caller ? (tenant ?? "") : undefined, onBehalfOf };
}
