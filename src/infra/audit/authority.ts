import { X509Certificate } from "node:crypto";
import type { TokenCheck } from "../../domain/audit/timestamp.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { singleLine } from "../../domain/core/text.ts";
import { scrubber } from "../../domain/redaction/secrets.ts";
import type { Authority } from "../../runtime/audit/ports.ts";
import { secretHeaders } from "../core/secrets.ts";
import { connectionFailure, webhookPolicy } from "../http/exchange.ts";
import { fetchOnce } from "../http/fetch.ts";

const ANSWER_MAX_BYTES = 64 * 1024;

const loadTokens = () => import("./timestamp-token.ts");

/** Asks an RFC 3161 authority over HTTP. Its errors name only the origin, since the rest of the address may be a secret. */
export function httpAuthority(address: string, headers: Record<string, string>): Authority["stamp"] {
  const url = new URL(address);
  const scrub = scrubber([...webhookPolicy(url, headers).secrets, ...secretHeaders(headers)]);
  const sent = new Headers(headers);
  sent.set("Content-Type", "application/timestamp-query");
  return async (stamped, signal) => {
    const { body, tokenIn } = (await loadTokens()).timestampRequest(stamped);
    try {
      const response = await fetchOnce(url, { method: "POST", headers: sent, body, signal }).catch((error) => {
        throw connectionFailure(error, url.origin);
      });
      return tokenIn(await bytesOf(response, url.origin));
    } catch (error) {
      throw new Error(singleLine(scrub(messageOf(error)), 300));
    }
  };
}

async function bytesOf(response: Response, origin: string): Promise<Buffer> {
  if (!response.ok) {
    await response.body?.cancel();
    throw new Error(`${origin} answered HTTP ${response.status}`);
  }
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > ANSWER_MAX_BYTES) throw new Error(`the answer is longer than ${ANSWER_MAX_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Checks tokens, and if any certificates are given, that each token's signer is one of them or was issued under one. */
export function tokenCheck(trusted: readonly X509Certificate[]): TokenCheck {
  return async (token, stamped) => (await loadTokens()).checkToken(token, stamped, trusted);
}

/** The certificates in the text of a PEM file. */
export function certificatesIn(text: string, file: string): X509Certificate[] {
  const blocks = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  if (blocks.length === 0) throw new Error(`${file} holds no certificate in PEM format.`);
  try {
    return blocks.map((block) => new X509Certificate(block));
  } catch (cause) {
    throw new Error(`${file} holds a certificate that cannot be read.`, { cause });
  }
}
