import { z } from "zod";

export type ErrorCode =
  "UNAUTHENTICATED" | "FORBIDDEN" | "NOT_FOUND" | "BAD_USER_INPUT" | "CONFLICT" | "LIMIT_EXCEEDED" | "UNAVAILABLE";

/** An expected failure. Its message names the cause and is safe to show to the caller. */
export class PerdureError extends Error {
  override readonly name = "PerdureError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** `id` may be any text from a caller, so the message quotes only its beginning. */
export function notFound(what: string, id: string): PerdureError {
  return new PerdureError("NOT_FOUND", `There is no ${what} ${JSON.stringify(id.slice(0, 80))}.`);
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof PerdureError && error.code === code;
}

/** Users' code can throw anything, so this always gives text, and never throws itself. */
export function messageOf(error: unknown): string {
  try {
    if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
    if (error instanceof Error) return textOf(error.message || error.name);
    return textOf(typeof error === "object" && error !== null && "message" in error ? error.message : error);
  } catch {
    return "A value was thrown that cannot be shown as text.";
  }
}

function textOf(value: unknown): string {
  return typeof value === "object" && !(value instanceof Error) ? (JSON.stringify(value) ?? "") : String(value);
}

/** Gives one line for each validation problem, starting with its path. */
export function describeIssues(error: z.ZodError): string[] {
  return error.issues.map(({ path, message }) => (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message));
}

/** An error for input that the caller can correct. From a built-in tool, it becomes the call's result. */
export function badInput(message: string): PerdureError {
  return new PerdureError("BAD_USER_INPUT", message);
}

/** Gives what the schema makes of a caller's input, or refuses it with each of its problems. */
export function parseInput<Value>(schema: z.ZodType<Value>, given: unknown): Value {
  const parsed = schema.safeParse(given);
  if (!parsed.success) throw badInput(describeIssues(parsed.error).join("; "));
  return parsed.data;
}
