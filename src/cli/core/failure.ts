/** A command could not do its job. The message names the cause and the remedy. */
export class CommandFailure extends Error {
  override readonly name = "CommandFailure";

  constructor(
    message: string,
    readonly code?: string,
    /** For `LIMIT_EXCEEDED`, the name of the limit in the config. */
    readonly limit?: string,
  ) {
    super(message);
  }
}
