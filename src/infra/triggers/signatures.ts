import { createHmac, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import { sha256 } from "../../domain/core/digest.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import { isJsonObject } from "../../domain/core/json.ts";
import type { WebhookVerify } from "../../runtime/triggers/contract.ts";
import { SECRET_PREFIX, standardSignature } from "../http/signatures.ts";

const TOLERANCE_SECONDS = 300;

/**
 * The `<id>.<timestamp>.` with which a Standard Webhooks message is signed, and with which no body of GitHub's begins.
 * Both schemes are HMAC-SHA256 under one secret, so a signed text must have one reading only, or it would count twice.
 */
const STANDARD_START = /^(?![{[]|payload=).+?\.\d{10}\./;

/** A sender's library decodes a secret as base64 even without the prefix, unless it is told to take it as it is. */
function standardForms(secret: string): string[] {
  return z.base64().safeParse(secret).success ? [secret, SECRET_PREFIX + secret] : [secret];
}

/** Takes Standard Webhooks and GitHub signatures under any of the secrets. A delivery's id comes from what was signed. */
export function signedWith(secrets: readonly string[]): WebhookVerify {
  return (request) => {
    const { headers, body, now } = request;
    const github = headers["x-hub-signature-256"];
    if (github !== undefined) {
      requireMatch(
        [github],
        secrets.map((secret) => `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`),
      );
      if (STANDARD_START.test(body)) throw unsigned("Its body is a Standard Webhooks message, not one of GitHub's.");
      const event = headers["x-github-event"];
      const { zen, hook_id: hook } = isJsonObject(request.payload) ? request.payload : {};
      // GitHub sends a ping when a webhook is set up. It tells of nothing that happened.
      const isPing = event === "ping" || (zen !== undefined && hook !== undefined);
      return isPing ? { reply: { ok: true } } : { id: `sha256=${sha256(body)}`, event };
    }
    const [id, timestamp, signatures] = ["id", "timestamp", "signature"].map(
      (name) => headers[`webhook-${name}`] ?? headers[`svix-${name}`],
    );
    if (!id || !timestamp || !signatures) {
      throw unsigned("It needs webhook-id, webhook-timestamp and webhook-signature, or X-Hub-Signature-256.");
    }
    requireMatch(
      signatures.split(" "),
      secrets.flatMap(standardForms).map((secret) => standardSignature(secret, id, timestamp, body)),
    );
    const isRecent = Math.abs(Number(timestamp) - now.getTime() / 1000) <= TOLERANCE_SECONDS;
    if (!isRecent) throw unsigned(`Its webhook-timestamp is more than ${TOLERANCE_SECONDS} s from now.`);
    const start = `${id}.${timestamp}.`;
    if (STANDARD_START.exec(start)?.[0] === start) return { id };
    throw unsigned("Its webhook-timestamp must be whole seconds, and its webhook-id can hold no timestamp or payload.");
  };
}

function requireMatch(given: string[], valid: string[]): void {
  const digestOf = (text: string) => Buffer.from(sha256(text));
  if (!given.some((each) => valid.some((signature) => timingSafeEqual(digestOf(each), digestOf(signature))))) {
    throw unsigned("Its signature does not match the secret.");
  }
}

const unsigned = (why: string) => new PerdureError("UNAUTHENTICATED", `The request is refused. ${why}`);
