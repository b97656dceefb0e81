import { messageOf } from "../../domain/errors.ts";
import { isJsonObject, type Json } from "../../domain/json.ts";
import type { FailureKind } from "../../domain/task/model/events.ts";
import { abridge } from "../../domain/text.ts";
import { ModelError } from "../../runtime/deployment.ts";

const MESSAGE_MAX_BYTES = 2000;
const RETRY_AFTER_MAX_MS = 24 * 3_600_000;

/** An error that a provider sent, as an HTTP error's body or in the place of a reply. */
export function errorInBody(error: Json | undefined, http?: { status: number; headers?: Headers }): ModelError {
  const fields = isJsonObject(error) ? error : { message: error ?? null };
  const status = http?.status ?? [fields.status_code, fields.code].find(isHttpStatus) ?? null;
  const cause = isJsonObject(fields.metadata) ? fields.metadata.raw : undefined;
  const said = [fields.message, cause].filter((part) => typeof part === "string").join(": ");
  const message = `${status === null ? "" : `HTTP ${status}: `}${said || JSON.stringify(error) || "no details"}`;
  const retryAfterMs = http?.headers ? retryAfterMsOf(http.headers) : null;
  return new ModelError(
    kindOf(status, fields.code, `${fields.code} ${fields.type} ${said}`),
    abridge(message, MESSAGE_MAX_BYTES),
    { status, retryAfterMs },
  );
}

/** What a user's `complete` function threw. An error with an HTTP `status` is judged by it. */
export function errorThrown(error: unknown): ModelError {
  if (error instanceof ModelError) return error;
  const { status, headers } = Object(error);
  const http = isHttpStatus(status) ? { status, headers: headers instanceof Headers ? headers : undefined } : undefined;
  return errorInBody(messageOf(error), http);
}

function isHttpStatus(value: unknown): value is number {
  return Number.isInteger(value) && Number(value) >= 300 && Number(value) < 600;
}

/** Providers have no common code for it. */
const TOO_LONG =
  /context[ _](length|window|size|limit)|maximum (context|prompt|number of tokens)|too many (input )?tokens|(prompt|input) (is )?too long/i;

function kindOf(status: number | null, code: Json | undefined, said: string): FailureKind {
  if (status === 413 || (status !== 429 && TOO_LONG.test(said))) return "overflow";
  // The model wrote a bad call, and the provider reports that as a bad request. Another sample may be good.
  if (code === "tool_use_failed") return "transient";
  if (code === "insufficient_quota") return "refused";
  if (status === 429 || status === 502 || status === 503 || status === 504 || status === 529) return "unreachable";
  return status === null || status >= 500 || status === 408 || status === 409 ? "transient" : "refused";
}

function retryAfterMsOf(headers: Headers): number | null {
  const header = headers.get("retry-after") ?? "";
  const ms = [
    Number.parseFloat(headers.get("retry-after-ms") ?? ""),
    /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now(),
  ].find((candidate) => candidate >= 0);
  return ms === undefined ? null : Math.min(Math.ceil(ms), RETRY_AFTER_MAX_MS);
}
