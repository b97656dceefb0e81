/** Something in the config or the machine keeps Perdure from starting. The message names the cause and the remedy. */
export class SetupError extends Error {
  override readonly name = "SetupError";
}

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}
