/** Something in the config or the machine keeps Perdure from starting. The message names the cause and the remedy. */
export class SetupError extends Error {
  override readonly name = "SetupError";
}

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

export function hasErrorCode(error: unknown, codes: readonly string[] | RegExp): boolean {
  const code = errorCode(error);
  return code !== undefined && (codes instanceof RegExp ? codes.test(code) : codes.includes(code));
}
