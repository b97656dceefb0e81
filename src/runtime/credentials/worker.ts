import { credentialText, requireCredentialName } from "../../domain/credentials/credential.ts";
import { awaitCredential, lackMessage } from "../../domain/credentials/feature.ts";
import type { Scrub } from "../../domain/redaction/redaction.ts";
import { strictScrubber } from "../../domain/redaction/secrets.ts";
import type { Call } from "../../domain/task/calls.ts";
import type { CallScope } from "../tools/builtin.ts";
import { HeldError, type ToolContext } from "../tools/contract.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { Attempt } from "../tools/executor.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import { type Lack, MissingCredentialError, type TaskCredentials } from "./access.ts";
import type { CredentialAccess } from "./ports.ts";

/** Gives tools their credentials, and makes a task wait for one that a tool or a model lacks. */
export function credentialsWorker(credentials: TaskCredentials, deployment: () => Deployment): WorkerFeature {
  const feature: RunFeature = {
    amendAttempt: (attempt) => withCredentials(attempt, credentials),
    async holdRequest(task, model) {
      const lack = await credentials.lackOf(task, deployment().models.get(model.name)?.credentials ?? []);
      return lack && awaitCredential(lack);
    },
  };
  return { joinRun: () => feature };
}

function withCredentials(attempt: Attempt, credentials: TaskCredentials): Attempt {
  const { tool } = attempt;
  const { run, compensate, reconcile } = tool;
  if (!run) return attempt;
  const own = new AttemptCredentials(credentials);
  return {
    ...attempt,
    scrub: () => own.scrub,
    tool: {
      ...tool,
      run: (input, context, given) => own.supply(context, given, (scope) => run(input, context, scope)),
      compensate:
        compensate &&
        ((input, context, given) => own.supply(context, given, (scope) => compensate(input, context, scope))),
      reconcile: reconcile && ((input, context) => own.supply(context, attempt.scope, () => reconcile(input, context))),
    },
  };
}

/** The credentials of one attempt at a call. */
class AttemptCredentials {
  scrub: Scrub | undefined;
  private readonly secrets = new Set<string>();
  /** Whether the code has missed a credential when it may have changed something already. */
  private missedLate = false;
  /** Whether the code has awaited nothing but credentials so far, and so can have finished no request. */
  private isAtStart = true;

  constructor(private readonly credentials: TaskCredentials) {}

  /** Adds `credential` to the context, and runs the code. If that fails after it has missed a credential, the call waits. */
  async supply<T>(context: ToolContext, scope: CallScope, code: (scope: CallScope) => T): Promise<Awaited<T>> {
    const { task, call } = scope;
    if (task.credentials.used.length > 0) this.hide(...(await this.credentials.usedBy(task, context.signal)));
    const access = () => this.credentials.access(task, `tool ${call.tool}`, context.signal, this.hide);
    context.credential = async (name, { safeToRepeat = false } = {}) => {
      requireCredentialName(name);
      const wasAtStart = this.isAtStart;
      const value = await access()
        .value(name)
        .catch((error) => {
          this.missedLate ||= !wasAtStart && !safeToRepeat;
          throw error;
        });
      if (wasAtStart) this.markStart();
      return value;
    };
    const credentials: CredentialAccess = {
      value: (name) => access().value(name),
      accessToken: (server, refused) => access().accessToken(server, refused),
    };
    this.markStart();
    try {
      return await code({ ...scope, credentials });
    } catch (error) {
      throw this.explained(error, call);
    }
  }

  private readonly hide = (...secrets: string[]): void => {
    for (const secret of secrets) this.secrets.add(secret);
    if (secrets.length > 0) this.scrub = strictScrubber([...this.secrets]);
  };

  /** The start is over once all pending promises have run, which is before any timer or socket is heard from. */
  private markStart(): void {
    this.isAtStart = true;
    queueMicrotask(() =>
      process.nextTick(() => {
        this.isAtStart = false;
      }),
    );
  }

  private explained(error: unknown, call: Call): unknown {
    const lack = lackBehind(error);
    if (!lack) return error;
    if (this.missedLate && call.effect === "irreversible")
      return new Error(
        `The tool lacks ${credentialText(lack.name)}, and had begun its work when it asked for it. Set the credential, and retry the call if it changed nothing.`,
      );
    const data = { ...lack, call: call.id };
    return new HeldError(lackMessage(lack.name), { type: "CredentialAwaited", data, content: null });
  }
}

/** A library may have wrapped the error in its own. */
function lackBehind(error: unknown, depth = 0): Lack | undefined {
  if (error instanceof MissingCredentialError) return error.lack;
  return error instanceof Error && depth < 8 ? lackBehind(error.cause, depth + 1) : undefined;
}
