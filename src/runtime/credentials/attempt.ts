import { credentialText, requireCredentialName } from "../../domain/credentials/credential.ts";
import { lackMessage } from "../../domain/credentials/feature.ts";
import type { Scrub } from "../../domain/redaction/redaction.ts";
import { strictScrubber } from "../../domain/redaction/secrets.ts";
import type { Call } from "../../domain/task/calls.ts";
import type { CallScope } from "../tools/builtin.ts";
import { HeldError, type ToolContext } from "../tools/contract.ts";
import { MissingCredentialError, type TaskCredentials } from "./access.ts";
import type { CredentialAccess } from "./ports.ts";

/** The credentials of one attempt at a call. */
export class AttemptCredentials {
  scrub: Scrub | undefined;
  private readonly secrets = new Set<string>();
  /**
   * The errors that this attempt has been given, each with whether its tool has said that it may be repeated. Code may
   * also throw one that it has kept from an earlier attempt, which no wait would mend.
   */
  private readonly misses = new Map<unknown, boolean>();

  constructor(private readonly credentials: TaskCredentials) {}

  /** Adds `credential` to the context, and runs the code. If that fails for lack of a credential, the call waits. */
  async supply<T>(
    context: ToolContext,
    scope: CallScope,
    code: (scope: CallScope) => T,
    mode?: "cannot wait",
  ): Promise<Awaited<T>> {
    const { task, call } = scope;
    if (task.credentials.used.length > 0) this.hide(...(await this.credentials.usedBy(task, context.signal)));
    let made: CredentialAccess | undefined;
    const access = () => {
      made ??= this.credentials.access(task, `tool ${call.tool}`, context.signal, this.hide);
      return made;
    };
    const missed = <E>(error: E, isSafe = true): E => {
      this.misses.set(error, isSafe);
      return error;
    };
    context.credential = async (name, { safeToRepeat = false } = {}) => {
      requireCredentialName(name);
      return access()
        .value(name)
        .catch((error) => Promise.reject(missed(error, safeToRepeat)));
    };
    const credentials: CredentialAccess = {
      value: (name) => context.credential(name, { safeToRepeat: true }),
      accessToken: (server, refused) =>
        access()
          .accessToken(server, refused)
          .catch((error) => Promise.reject(missed(error))),
      refusalOf: (name) => missed(access().refusalOf(name)),
    };
    try {
      return await code({ ...scope, credentials });
    } catch (error) {
      throw mode === "cannot wait" ? error : this.explained(error, call);
    }
  }

  private readonly hide = (...secrets: string[]): void => {
    for (const secret of secrets) this.secrets.add(secret);
    if (secrets.length > 0) this.scrub = strictScrubber([...this.secrets]);
  };

  private explained(error: unknown, call: Call): unknown {
    const miss = missBehind(error);
    const isSafe = this.misses.get(miss);
    if (!miss || isSafe === undefined) return error;
    const { lack } = miss;
    if (call.effect === "irreversible" && !isSafe)
      return new Error(
        `The tool lacks ${credentialText(lack.name)}, and may have begun its work before it asked. Set the credential, and retry the call if it changed nothing. A tool waits instead if its own function begins with: await credential("${lack.name}")`,
      );
    return new HeldError(lackMessage(lack), {
      type: "CredentialAwaited",
      data: { ...lack, call: call.id },
      content: null,
    });
  }
}

/** A library may have wrapped the error in its own. */
function missBehind(error: unknown, depth = 0): MissingCredentialError | undefined {
  if (error instanceof MissingCredentialError) return error;
  return error instanceof Error && depth < 8 ? missBehind(error.cause, depth + 1) : undefined;
}
