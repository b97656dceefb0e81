import { decodeBuffer } from "encoding-sniffer";
import { messageOf } from "../../domain/core/errors.ts";
import { type Json, parseExactJson } from "../../domain/core/json.ts";
import { exceededJsonLimit, MAX_JSON_LIMITS } from "../../domain/core/json-size.ts";
import { truncate } from "../../domain/core/text.ts";
import { type Scrub, scrubJson } from "../../domain/redaction/redaction.ts";
import { scrubber } from "../../domain/redaction/secrets.ts";
import { waitForSlice } from "../../runtime/core/slices.ts";
import { BusyError, NotSentError, ToolError } from "../../runtime/tools/contract.ts";
import { fixedIn, resolveHeaders, type ValuesOrRefs } from "../core/credential-refs.ts";
import { secretHeaders } from "../core/secrets.ts";
import { hasErrorCode } from "../core/setup-error.ts";
import { BY_BYTE_ORDER_MARK } from "../core/text-file.ts";
import { fetchOnce, REDIRECTS_MAX } from "./fetch.ts";
import { type HostRule, originRule } from "./hosts.ts";
import { type MediaType, mediaTypeOf } from "./media-type.ts";
import { leavesPublicDomain } from "./networks.ts";

interface Exchange {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body?: string;
}

interface HttpPolicy {
  hosts: readonly HostRule[];
  /** Values to redact from the response, in addition to the hosts' secret headers. */
  secrets: readonly string[];
  maxBytes: number;
  /** Gives a credential that a host's header names. It is asked just before a request to that host is sent. */
  credential?(name: string): Promise<string>;
}

/** Allows only the origin of a webhook. Its path and query are redacted, since they often are its secret. */
export function webhookPolicy(url: URL, headers: ValuesOrRefs): HttpPolicy {
  const secrets = [url.pathname, ...url.searchParams.values()];
  return { hosts: [originRule(url.origin, headers)], secrets, maxBytes: 4096 };
}

const ERROR_SHOWN_BYTES = 4000;
/** Statuses that say nothing of the outcome: the server is still busy with the idempotency key, or has not read it. */
const BUSY_STATUSES = [408, 409, 423, 425, 429];
/** What servers and proxies answer to a header that is too long. 494 is nginx's. */
const OVERSIZE_STATUSES = [400, 413, 431, 494];
const LONG_HEADER_BYTES = 4096;
const SCRUB_DEPTH_MAX = 256;
/** Failures that come before a byte of the request has been sent. */
const BEFORE_SENDING =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_TLS_.*|.*CERT.*|UNABLE_TO_VERIFY_LEAF_SIGNATURE)$/;

/**
 * Sends a request, and gives the answer's JSON or text. Each hop must be one of the hosts, and gets only its own headers.
 * A 4xx is a known failure; after a 5xx or a broken connection, nobody knows what was done.
 */
export async function exchange(
  { method, url: first, headers, body }: Exchange,
  policy: HttpPolicy,
  signal: AbortSignal,
): Promise<Json> {
  const secrets = [...policy.secrets, ...policy.hosts.flatMap((host) => secretHeaders(fixedIn(host.headers)))];
  let scrub = scrubber(secrets);
  const credential = async (name: string) => {
    if (!policy.credential) throw new Error(`The credential ${name} cannot be used here.`);
    const value = await policy.credential(name);
    secrets.push(value.trim());
    scrub = scrubber(secrets);
    return value;
  };
  let url = first;
  for (let hops = 0; hops <= REDIRECTS_MAX; hops++) {
    const refuse = (reason: string) =>
      new ToolError(scrub(`${hops > 0 ? "The redirect to " : ""}${url.protocol}//${url.host} ${reason}.`));
    const rules = policy.hosts.filter(({ matches }) => matches(url));
    const [host] = rules;
    if (!host || url.username || url.password) throw refuse("is not among the hosts that this tool may reach");
    if (await isPrivateBehindWildcard(rules, url))
      throw refuse("is in a private network, which this tool may reach only if the config lists it by name");
    const sent = new Headers(headers);
    for (const [name, value] of Object.entries(await resolveHeaders(host.headers, credential))) sent.set(name, value);
    const response = await fetchOnce(url, { method, headers: sent, body, signal }).catch((error) => {
      const failure = connectionFailure(error, url.origin);
      // A server may hang up on a long header rather than answer.
      if (!(failure instanceof NotSentError)) failure.message += longHeaderNote(sent);
      throw failure;
    });
    const { status } = response;
    // Only 307 and 308 say that a request which changes something has not been acted on.
    const isRedirect = status === 307 || status === 308 || (method === "GET" && status > 300 && status < 304);
    const location = isRedirect && URL.parse(response.headers.get("location") ?? "invalid:", url.href);
    if (!location) return answerIn(response, sent, policy.maxBytes, scrub);
    await response.body?.cancel();
    url = location;
  }
  throw new ToolError(`There were more than ${REDIRECTS_MAX} redirects.`);
}

async function isPrivateBehindWildcard(rules: readonly HostRule[], { hostname }: URL): Promise<boolean> {
  const domains = rules.flatMap(({ domain }) => domain ?? []);
  if (domains.length < rules.length) return false;
  return (await Promise.all(domains.map((domain) => leavesPublicDomain(hostname, domain)))).every(Boolean);
}

/** `fetch` wraps every failure of the network in one `TypeError`. */
export function networkCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? error.cause : error;
}

export function wasNeverSent(error: unknown): boolean {
  return hasErrorCode(networkCause(error), BEFORE_SENDING);
}

/** Names only the origin, since the rest of an address can be a secret. */
export function connectionFailure(error: unknown, origin: string): Error {
  const message = `Cannot reach ${origin}: ${messageOf(networkCause(error))}.`;
  return wasNeverSent(error) ? new NotSentError(message) : new Error(message);
}

async function answerIn(response: Response, sent: Headers, maxBytes: number, scrub: Scrub): Promise<Json> {
  const { status } = response;
  const type = mediaTypeOf(response);
  const text = scrub(await textOf(response, type, maxBytes));
  if (response.ok || status === 303) {
    const isParsed = type.isJson && !exceededJsonLimit(text, { ...MAX_JSON_LIMITS, jsonDepth: SCRUB_DEPTH_MAX });
    const value = isParsed ? parseExactJson(text) : undefined;
    if (value === undefined) return text || `HTTP ${status}`;
    // Parsing undoes escapes, which could have hidden a secret.
    return text.includes("\\") ? scrubJson(value, scrub) : value;
  }
  const note = OVERSIZE_STATUSES.includes(status) ? longHeaderNote(sent) : "";
  const message = `HTTP ${status}${text ? `: ${truncate(text, ERROR_SHOWN_BYTES)}` : ""}${note}`;
  if (BUSY_STATUSES.includes(status)) throw new BusyError(message);
  throw status >= 400 && status < 500 ? new ToolError(message) : new Error(message);
}

function longHeaderNote(sent: Headers): string {
  return [...sent]
    .filter(([, value]) => value.length > LONG_HEADER_BYTES)
    .map(([name, value]) => {
      const usual = name.replace(/\b\w/g, (initial) => initial.toUpperCase());
      return ` (The request's ${usual} header has ${value.length} bytes, which may be more than the server takes.)`;
    })
    .join("");
}

/** The status has said what happened, so a body that is too long, broken or not text changes only what is shown. */
async function textOf(response: Response, type: MediaType, maxBytes: number): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  let notice = "";
  try {
    for await (const chunk of response.body ?? []) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new Error(`it is longer than ${maxBytes} bytes`);
      chunks.push(chunk);
    }
  } catch (error) {
    notice = `[The answer is not whole: ${messageOf(error)}.]\n`;
  }
  if (type.isBinary) return `[${type.header}, ${bytes} bytes]`;
  await waitForSlice(bytes);
  return (
    notice + decodeBuffer(Buffer.concat(chunks), { ...BY_BYTE_ORDER_MARK, transportLayerEncodingLabel: type.charset })
  );
}
