import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import type { Client } from "../client/methods.ts";
import type { Config } from "../infra/config/define.ts";
import type { ProcessRole } from "../runtime/cluster/ports.ts";

export interface PerdureOptions {
  /** The folder for the embedded database and the generated secrets. Default: `.perdure`. */
  data?: string | undefined;
  /** The variables that `perdure serve` would read, such as `DATABASE_URL`. Default: `process.env`. */
  env?: Record<string, string | undefined> | undefined;
  /** The roles that this process takes besides `api`. Default: all. */
  roles?: ProcessRole[] | undefined;
  /** Also serves the console, GraphiQL and `/metrics`, which need the root of a server of their own. */
  console?: boolean | undefined;
}

/** Perdure in this process. Its methods act as the admin `app`. */
export interface Perdure<Given = unknown> extends Client<Given> {
  /** Serves the API. With `next`, as Express gives it, it passes on each request that is not its own. */
  handler(request: IncomingMessage, response: ServerResponse, next?: (error?: unknown) => void): void;
  /** Takes a WebSocket for GraphQL, from the server's event `upgrade`. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
  /** The same methods with a token's rights, for one tenant, or in a person's name. */
  as(caller: {
    token?: string | undefined;
    tenant?: string | undefined;
    onBehalfOf?: string | undefined;
  }): Client<Given>;
  /** Waits for the calls in flight, and stops. Open tasks carry on at the next start. */
  close(): Promise<void>;
}

/** Runs Perdure in this process. It listens on no port, installs no signal handler, and never exits the process. */
export async function createPerdure<Given extends Config>(
  config: Given,
  options: PerdureOptions = {},
): Promise<Perdure<Given>> {
  // A config file imports this module too, and should not wait for the server's code.
  return (await import("./start.ts")).startEmbedded(config, options) as Promise<Perdure<Given>>;
}
