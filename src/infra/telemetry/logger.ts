import { pino } from "pino";
import { messageOf } from "../../domain/errors.ts";
import type { Logger } from "../../runtime/logger.ts";
import { errorCode, SetupError } from "../setup-error.ts";

const LEVELS = ["debug", "info", "warn", "error", "silent"];

/** JSON lines on standard error, which leaves standard output to the commands. */
export function createLogger(level: string): Logger {
  if (!LEVELS.includes(level))
    throw new SetupError(`PERDURE_LOG_LEVEL is "${level}". Use one of: ${LEVELS.join(", ")}.`);
  return pino(
    {
      level,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (name) => ({ level: name }) },
      // No other field of an error, since Postgres quotes whole rows in its details.
      serializers: {
        err: (error) => ({ message: messageOf(error), code: errorCode(error), stack: Object(error).stack }),
      },
    },
    pino.destination({ dest: 2, sync: true }),
  );
}
