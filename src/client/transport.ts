import type { Attachment, UploadOptions } from "./types.ts";

/** A request that was refused or got no answer. `code` is the API's, and `UNAVAILABLE` if the server was not reached. */
export class RequestError extends Error {
  override readonly name = "RequestError";
  readonly code: string;
  /** For `LIMIT_EXCEEDED`, the name of the limit in the config. */
  readonly limit: string | undefined;

  constructor(code: string, message: string, { limit, cause }: { limit?: string | undefined; cause?: unknown } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.limit = limit;
  }
}

/** `fetch` says only that it failed, and has the reason in its cause. */
export function unreachable({ origin }: URL, error?: unknown): RequestError {
  const { message, code, cause } = Object(error);
  const reason =
    cause?.message || cause?.code || message || (typeof code === "string" && code) || "the connection closed";
  return new RequestError("UNAVAILABLE", `Cannot reach the server at ${origin}: ${reason}.`, {
    cause: error ?? reason,
  });
}

export const failedWith = (error: unknown, code: string): error is RequestError =>
  error instanceof RequestError && error.code === code;

/** How one token reaches the API: over the network, or inside the server's own process. Nothing here is tried twice. */
export interface Transport {
  /** With `bounded`, it gives up on a server that is silent, and when that signal aborts. */
  request<Data>(query: string, variables?: object, bounded?: { signal?: AbortSignal | undefined }): Promise<Data>;
  /** It ends without an error when the signal aborts. */
  subscribe<Data>(query: string, variables?: object, signal?: AbortSignal): AsyncGenerator<Data>;
  upload(bytes: Blob, options: UploadOptions): Promise<Attachment>;
}

interface Refusal {
  message: string;
  extensions?: Record<string, unknown> | undefined;
}

export interface Answer {
  data?: unknown;
  errors?: readonly Refusal[] | undefined;
  extensions?: Record<string, unknown> | undefined;
}

export function refusalIn({ message, extensions: { code, limit } = {} }: Refusal): RequestError {
  return new RequestError(String(code), message, { limit: limit as string | undefined });
}

export function dataOf<Data>({ data, errors }: Answer): Data {
  if (errors?.[0]) throw refusalIn(errors[0]);
  return data as Data;
}
