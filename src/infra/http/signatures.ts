import { createHmac } from "node:crypto";
import { secret } from "../core/config-fields.ts";

export const SECRET_PREFIX = "whsec_";

/** As standardwebhooks.com has it. A secret without the prefix is used as it is written. */
export function standardSignature(secret: string, id: string, timestamp: string, body: string): string {
  const key = secret.startsWith(SECRET_PREFIX) ? Buffer.from(secret.slice(SECRET_PREFIX.length), "base64") : secret;
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
}

export const signingSecret = secret.refine(
  (text) => text.replace(/^whsec_/, "").length >= 8,
  "a secret has at least 8 characters",
);
