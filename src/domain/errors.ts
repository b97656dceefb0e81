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

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof PerdureError && error.code === code;
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  if (error instanceof Error) return error.message || error.name;
  return typeof error === "object" && error !== null && "message" in error ? String(error.message) : String(error);
}

/** One line for each problem, led by its path. */
export function describeIssues(error: z.ZodError): string[] {
  return error.issues.map(({ path, message }) => (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message));
}
