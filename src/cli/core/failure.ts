/** A command could not do its job. The message names the cause and the remedy. */
export class CommandFailure extends Error {
  override readonly name = "CommandFailure";

  constructor(
    message: string,
    readonly code?: string,
    /** With `LIMIT_EXCEEDED`, its name among the config's `limits`. */
    readonly limit?: string,
  ) {
    super(message);
  }
}
