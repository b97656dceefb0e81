import { type FailureKind, REQUIRED_FIELDS, type Remedy } from "../../domain/agent/events.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { asObject, isJsonObject, type Json, type JsonObject } from "../../domain/core/json.ts";
import { truncate } from "../../domain/core/text.ts";
import { ModelError } from "../../runtime/agent/deployment.ts";
import { fieldsOfError, listIn, textIn } from "./fields.ts";

const MESSAGE_MAX_BYTES = 2000;
const RETRY_AFTER_MAX_MS = 24 * 3_600_000;

const JUDGED_MAX_CHARS = 8000;
const WRAPPERS_MAX = 6;

/** Whether a body that came with HTTP 200, or a chunk of its stream, is an error instead of a reply. */
export function reportsError(piece: Json): boolean {
  const body = asObject(Array.isArray(piece) ? piece[0] : piece);
  if (body.error || body.object === "error" || body.type === "error") return true;
  return !body.choices && !body.usage && body.code !== undefined && wordsIn(body) !== "";
}

/** Classifies an error that a provider sent, as the body of an HTTP error or instead of a reply. */
export function errorInBody(body: Json, http?: { status: number; headers?: Headers }): ModelError {
  const layers = layersOf(body);
  const codes = layers.flatMap(({ status_code, code, type, status }) => [status_code, code, type, status]);
  const status = http?.status ?? codes.find(isHttpStatus) ?? null;
  const causes = layers.map(({ metadata }) => textIn(asObject(metadata).raw));
  const words = [...new Set([...layers.map(wordsIn), ...causes])].filter(Boolean).join(": ");
  const said = words || (layers.length > 0 && body !== "" ? JSON.stringify(body) : "no details");
  // Google says in a list of details which quota is spent, and when to try again.
  const details = layers.flatMap((layer) => listIn(layer.details)).map(asObject);
  const quotas = details.flatMap(({ violations }) => listIn(violations)).map((each) => asObject(each).quotaId);
  const delayMs = details.map(({ retryDelay }) => Number.parseFloat(textIn(retryDelay)) * 1000).find((ms) => ms >= 0);
  const judged = [...[...codes, ...quotas].filter((code) => typeof code === "string"), said]
    .join(" ")
    .slice(0, JUDGED_MAX_CHARS);
  const kind = kindOf(status, judged);
  return new ModelError(kind, truncate(`${status === null ? "" : `HTTP ${status}: `}${said}`, MESSAGE_MAX_BYTES), {
    status,
    retryAfterMs: retryAfterMsOf(http?.headers ?? new Headers(), delayMs),
    remedy: kind === "refused" ? remedyFor(status, judged) : undefined,
  });
}

/** An error comes bare, as text, in a list or under a field, and a gateway wraps it again. Outermost first. */
function layersOf(value: Json | undefined, depth = 0): JsonObject[] {
  if (value === undefined || value === null || depth > WRAPPERS_MAX) return [];
  if (Array.isArray(value)) return layersOf(value[0], depth + 1);
  if (!isJsonObject(value)) return [{ message: String(value) }];
  return [value, ...[value.error, value.errors, value.detail].flatMap((inner) => layersOf(inner || null, depth + 1))];
}

function wordsIn({ message, msg, Message }: JsonObject): string {
  return textIn(message ?? msg ?? Message);
}

/** Classifies what a user's `complete` function threw, by its HTTP `status` if it has one. */
export function errorThrown(error: unknown): ModelError {
  if (error instanceof ModelError) return error;
  const { status, headers, code } = fieldsOfError(error);
  const http = isHttpStatus(status) ? { status, headers: headers instanceof Headers ? headers : undefined } : undefined;
  return errorInBody({ message: messageOf(error), code: typeof code === "string" ? code : null }, http);
}

export function unreachable(error: unknown, origin: string): ModelError {
  let cause = error;
  while (cause instanceof Error && cause.cause) cause = cause.cause;
  return new ModelError("unreachable", `Cannot reach ${origin}: ${messageOf(cause)}.`);
}

export function isHttpStatus(value: unknown): value is number {
  return Number.isInteger(value) && Number(value) >= 300 && Number(value) < 600;
}

/** Providers have no common codes. What these words miss is caught by a shorter try, or by the limit on waiting. */
const TOO_LONG =
  /context[ _](length|window|size|limit)|maximum (context|prompt|number of tokens)|too many (input )?tokens|(prompt|input) (is )?too long/i;
/** These words count only with 400 or 422. With 401, 402, 403 or 429 they are about an account's quota. */
const OVER_TOKEN_LIMIT = /tokens?[ _]limit|reduce the length|(input|prompt) (length|token count)|exceeds max length/i;
const TOO_LARGE = /(request|payload)[ _](entity |body )?(is )?too[ _]large/i;
/** This does not match "quota" or "billing" alone, which ordinary rate limit errors mention too. */
const OUT_OF_MONEY =
  /(insufficient|not enough|out of|no remaining)[ _](account[ _])?(quota|balance|credit|fund)|(balance|credits?)[ _]((is|are|has been|have been) )?(too low|insufficient|not enough|exhausted|depleted)|(spend(ing)?|billing_hard)[ _](limit|cap)|specified (\w+ )?API usage limits|(requests|tokens\w*)PerDay|billing_not_active|payment[ _]required|arrear|余额不足|欠费/i;
const BAD_REASONING =
  /invalid .?signature.? in .?thinking|bound to a different conversation|thinking.{0,40}cannot be modified|invalid_encrypted_content|without its (required )?following item|(corrupted|invalid) thought.signature|thought.signature is not valid/i;
const BAD_KEY = /api[ _-]?key/i;

function kindOf(status: number | null, said: string): FailureKind {
  if (OUT_OF_MONEY.test(said)) return "refused";
  if (isTooLong(status, said)) return "overflow";
  // The model wrote a bad call, and the provider reports that as a bad request. Another sample may be good.
  if (said.includes("tool_use_failed")) return "transient";
  if (status === 429 || status === 502 || status === 503 || status === 504 || status === 529) return "unreachable";
  return status === null || status >= 500 || status === 408 || status === 409 ? "transient" : "refused";
}

function isTooLong(status: number | null, said: string): boolean {
  if (status === 413 || TOO_LARGE.test(said)) return true;
  if (status !== 429) return TOO_LONG.test(said) || ((status === 400 || status === 422) && OVER_TOKEN_LIMIT.test(said));
  // No wait helps a request that asks for more than a whole period allows.
  const figure = (pattern: RegExp) => Number(pattern.exec(said)?.[1]?.replaceAll(",", ""));
  const limit = figure(/\blimit:? (\d[\d,]*)/i);
  return limit > 0 && figure(/\brequested:? ~?(\d[\d,]*)/i) > limit;
}

function remedyFor(status: number | null, said: string): Remedy | undefined {
  if ((status !== 400 && status !== 422) || OUT_OF_MONEY.test(said) || BAD_KEY.test(said)) return undefined;
  if (BAD_REASONING.test(said)) return "dropReasoning";
  const isDemand = /missing|must be|required/i.test(said);
  return REQUIRED_FIELDS.find((field) => isDemand && said.includes(field)) ?? "shorten";
}

function retryAfterMsOf(headers: Headers, inBodyMs = Number.NaN): number | null {
  const header = headers.get("retry-after") ?? "";
  const ms = [
    Number.parseFloat(headers.get("retry-after-ms") ?? ""),
    /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now(),
    inBodyMs,
  ].find((candidate) => candidate >= 0);
  return ms === undefined ? null : Math.min(Math.ceil(ms), RETRY_AFTER_MAX_MS);
}
