import type { IncomingMessage } from "node:http";
import { PerdureError } from "../../domain/core/errors.ts";

/** A browser may call from this server's own pages, or from a listed origin. Other clients send no origin. */
export function checkOrigin({ headers: { origin, host } }: IncomingMessage, allowed: readonly string[]): void {
  if (origin === undefined || allowed.includes(origin) || URL.parse(origin)?.host === host) return;
  throw new PerdureError("FORBIDDEN", `The origin ${origin.slice(0, 200)} is not listed in server.origins.`);
}
