import type { ToolContext } from "../../runtime/tools/contract.ts";
import type { CredentialsAsked } from "./credentials-asked.ts";

/**
 * Wraps a user's tool so that it waits for its credentials before it begins, where its source names them. Those that it
 * asks for before it does anything else may be waited for too, whatever their names.
 */
export function withCredentialsFirst<Context extends ToolContext>(code: (input: unknown, context: Context) => unknown) {
  const source = code.toString();
  if (!source.includes("credential")) return code;
  let asked: CredentialsAsked | undefined;
  return async (input: unknown, context: Context) => {
    asked ??= (await import("./credentials-asked.ts")).credentialsAskedIn(source);
    const { credential } = context;
    for (const name of new Set(asked.always)) await credential(name, { safeToRepeat: true });
    context.signal.throwIfAborted();
    let harmless = asked.first;
    context.credential = (name, options) => credential(name, harmless-- > 0 ? { safeToRepeat: true } : options);
    return code(input, context);
  };
}
