import { GraphQLError, type GraphQLFormattedError } from "graphql";
import { PerdureError } from "../../domain/core/errors.ts";
import { truncate } from "../../domain/core/text.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { UnknownEventError } from "../../domain/log/event-type.ts";
import { LimitError } from "../../runtime/core/limits.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import { MissingKeyError } from "../../runtime/log/owners.ts";

const MESSAGE_MAX_BYTES = 2000;

/** Formats an error alike for HTTP and WebSocket. An unexpected error is logged, and its details are not returned. */
export function presentError(error: unknown, logger: Logger): GraphQLFormattedError {
  const { locations, path } = error instanceof GraphQLError ? error : { locations: undefined, path: undefined };
  const present = (code: string, message: string, details = {}) => ({
    message: truncate(message, MESSAGE_MAX_BYTES),
    ...(locations && { locations }),
    ...(path && { path }),
    extensions: { code, ...details },
  });
  let cause = error;
  while (cause instanceof GraphQLError && cause.originalError) cause = cause.originalError;

  if (cause instanceof LimitError) return present(cause.code, cause.message, { limit: cause.limit });
  if (cause instanceof PerdureError) return present(cause.code, cause.message);
  // graphql gives up, with only these words, when the fields that it must compare are too many.
  if (cause instanceof GraphQLError && cause.message === "Validation aborted.")
    return present(
      "LIMIT_EXCEEDED",
      "The query repeats too many fields to be validated, though each is within limits.fieldRepeats.",
    );
  if (error instanceof GraphQLError && cause instanceof GraphQLError && !path)
    return present("BAD_USER_INPUT", error.message);
  logger.error({ err: cause }, "A request failed");
  if (cause instanceof CorruptLogError || cause instanceof MissingKeyError || cause instanceof UnknownEventError) {
    return present("INTERNAL_SERVER_ERROR", cause.message);
  }
  return present("INTERNAL_SERVER_ERROR", "The server failed. Its log has the cause.");
}
