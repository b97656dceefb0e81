import { messageOf } from "../../domain/core/errors.ts";
import { StrayError, traceUserCode } from "../../infra/core/user-code.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import { withoutSecretsInUse } from "../../runtime/core/secrets-in-use.ts";

/**
 * Keeps an uncaught error in user code from ending every call in the process. Resolves with the first error that cannot
 * be traced to user code: nobody knows what that one has broken, so the process should drain and exit.
 */
export function watchStrayErrors(logger: Logger): Promise<Error> {
  const currentUserCode = traceUserCode();
  /** Fails the user code that the error came from. Returns false if it came from none. */
  const blame = (error: unknown, message: string): boolean => {
    const origin = currentUserCode();
    try {
      logger.error({ origin: origin?.name, err: origin ? new StrayError(error) : error }, message);
    } catch {
      // The value throws when it is looked at, and a second error in here would end the process at once.
      logger.error({ origin: origin?.name }, message);
    }
    origin?.fail(error);
    return origin !== undefined;
  };
  process.on("unhandledRejection", (error) => blame(error, "A promise was rejected and nobody handled it"));
  return new Promise((resolve) => {
    process.on("uncaughtException", (error) => {
      if (!blame(error, "An error was thrown and nobody caught it"))
        resolve(
          new Error(`The server stopped after an error that nobody caught: ${withoutSecretsInUse(messageOf(error))}`),
        );
    });
  });
}
