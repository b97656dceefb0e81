import { pino } from "pino";
import type { Logger } from "../runtime/logger.ts";
import { SetupError } from "./setup-error.ts";

const LEVELS = ["debug", "info", "warn", "error", "silent"];

/** JSON lines on standard error, which leaves standard output to the commands. */
export function createLogger(level = "info"): Logger {
  if (!LEVELS.includes(level))
    throw new SetupError(`PERDURE_LOG_LEVEL is "${level}". Use one of: ${LEVELS.join(", ")}.`);
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (name) => ({ level: name }) },
    },
    pino.destination({ dest: 2, sync: true }),
  );
}
