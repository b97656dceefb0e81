import { PerdureError } from "../../domain/core/errors.ts";

/** The archive cannot be reached, or a segment in it is missing or damaged. No stream is to blame for that. */
export class ArchiveUnavailableError extends PerdureError {
  constructor(message: string, options?: ErrorOptions) {
    super("UNAVAILABLE", message, options);
  }
}
