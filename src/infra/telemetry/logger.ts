import { pino } from "pino";
import { messageOf } from "../../domain/core/errors.ts";
import type { Scrub } from "../../domain/redaction/redaction.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import { withoutSecretsInUse } from "../../runtime/core/secrets-in-use.ts";
import { errorCode, hasErrorCode, SetupError } from "../core/setup-error.ts";
import { isFromUserCode, StrayError } from "../core/user-code.ts";

const LEVELS = ["debug", "info", "warn", "error", "silent"];

/** JSON lines on standard error, which leaves standard output to the commands. `scrub` takes secrets out of each. */
export function createLogger(level: string, scrub: Scrub | undefined): Logger {
  if (!LEVELS.includes(level))
    throw new SetupError(`PERDURE_LOG_LEVEL is "${level}". Use one of: ${LEVELS.join(", ")}.`);
  return pino(
    {
      level,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (name) => ({ level: name }) },
      serializers: { err: (error) => describeError(error, level === "debug") },
      hooks: { ...(scrub && { streamWrite: scrub }) },
    },
    pino.destination({ dest: 2, sync: true }),
  );
}

/** Postgres's class of errors about a value, such as `invalid input syntax for type integer: "…"`. */
const DATA_EXCEPTION = /^22[\dA-Z]{3}$/;

/**
 * Picks the fields of an error that are safe to log, since Postgres quotes whole rows in others. A message that may
 * quote a task's text, from a parser or from user code, is logged only at the level debug.
 */
function describeError(given: unknown, withText: boolean) {
  const error = given instanceof StrayError ? given.cause : given;
  const [message, code] = [withoutSecretsInUse(messageOf(error)), errorCode(error)];
  const stack = error instanceof Error ? withoutSecretsInUse(String(error.stack)) : undefined;
  const mayQuote = isFromUserCode(given) || error instanceof SyntaxError || hasErrorCode(error, DATA_EXCEPTION);
  if (withText || !mayQuote) return { message, code, stack };
  const frames = stack?.replace(message, "").match(/^ {4}at .*/gm);
  return { type: error instanceof Error ? error.name : typeof error, code, stack: frames?.join("\n") };
}
