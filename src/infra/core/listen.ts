import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../../domain/core/errors.ts";
import { errorCode, SetupError } from "./setup-error.ts";

/** Longer than clients and load balancers keep a connection idle, so they are the ones to close it. */
const KEEP_ALIVE_MS = 75_000;

/** Takes the port. Until the API is attached, every request is told that the server is starting. */
export async function listen(host: string, port: number): Promise<{ server: Server; url: string }> {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (_request, response) => {
    const error = { message: "The server is starting.", extensions: { code: "UNAVAILABLE" } };
    response.writeHead(503, { "Content-Type": "application/json" }).end(JSON.stringify({ errors: [error] }));
  });
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    if (errorCode(error) === "EADDRINUSE") {
      throw new SetupError(
        `Port ${port} on ${host} is already in use. Stop what uses it, or choose another with --port.`,
      );
    }
    throw new SetupError(`Cannot listen on ${host}, port ${port}: ${messageOf(error)}. Check --host and --port.`);
  }
  const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host.includes(":") ? `[${host}]` : host;
  return { server, url: `http://${reachable}:${(server.address() as AddressInfo).port}` };
}
