import type { Actor } from "../../domain/core/actor.ts";
import {
  consenterOf,
  consentName,
  credentialText,
  type Holder,
  holdersOf,
  type Level,
  serverOfConsent,
} from "../../domain/credentials/credential.ts";
import { type CredentialWait, hasLoggedUse, recordUse } from "../../domain/credentials/feature.ts";
import type { Owned } from "../../domain/log/owner.ts";
import type { Task } from "../../domain/task/task.ts";
import type { ModelCredentials } from "../agent/deployment.ts";
import { type Deadline, retryWhileUnavailable } from "../core/retry.ts";
import { noteSecretInUse } from "../core/secrets-in-use.ts";
import type { Log } from "../log/log.ts";
import type { Dispatcher } from "../task/dispatcher.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { Consents } from "./consents.ts";
import type { CredentialAccess } from "./ports.ts";
import { type Credential, DamagedCredentialError, type Purpose, type Vault } from "./vault.ts";

export const CREDENTIALS: Actor = { id: "perdure:credentials" };

export type Lack = Pick<CredentialWait, "name" | "level" | "refused">;

export class MissingCredentialError extends Error {
  override readonly name = "MissingCredentialError";

  constructor(readonly lack: Lack) {
    super(`The task lacks ${credentialText(lack.name)}.`);
  }
}

export interface AccessDeps {
  log: Log;
  vault: Vault;
  consents: Consents;
  dispatcher: Dispatcher;
  deployment: () => Deployment;
}

/** Tokens that were given for another address are kept, since the config may be put back. */
async function lackOfConsent(vault: Vault, holder: Holder, server: string): Promise<Lack> {
  const name = consentName(server);
  const other = await vault.find([holder], name);
  return { name, level: holder.level, ...(other && { refused: other.setAt }) };
}

/** Finds the credentials of tasks, and logs each use in the task before the value is handed out. */
export class TaskCredentials implements ModelCredentials {
  constructor(private readonly deps: AccessDeps) {}

  /** `by` names the tool, the server or the model. */
  access(
    task: Task,
    by: string,
    deadline: Deadline,
    onSecret = (_secret: string) => {},
    purpose?: Purpose,
  ): CredentialAccess {
    const { vault, consents, log, dispatcher } = this.deps;
    const given = new Map<string, Lack>();
    const handOut = (find: () => Promise<Credential | Lack>) =>
      retryWhileUnavailable(log.clock, deadline, async () => {
        const found = await find();
        if (!("value" in found)) throw new MissingCredentialError(found);
        const { name, value, holder, setAt } = found;
        given.set(name, { name, refused: setAt, ...(serverOfConsent(name) && { level: holder.level }) });
        noteSecretInUse(value);
        onSecret(value);
        const use = { name, level: holder.level, setAt, by };
        if (!hasLoggedUse(task, use))
          await dispatcher.execute(task.id, async () => ({ command: recordUse(use), actor: CREDENTIALS }));
        return value;
      });
    return {
      value: (name) => handOut(async () => (await vault.find(holdersOf(task), name, purpose)) ?? { name }),
      accessToken: (server, refused) =>
        handOut(async () => {
          const holder = consenterOf(task, this.perOf(server));
          const consent = await consents.current(holder, server, refused);
          return consent ? { ...consent, value: consent.tokens.accessToken } : lackOfConsent(vault, holder, server);
        }),
      refusalOf: (name) => new MissingCredentialError(given.get(name) ?? { name }),
    };
  }

  forModel(task: Task, model: string, signal: AbortSignal): (name: string) => Promise<string> {
    return (name) => this.access(task, `model ${model}`, signal, undefined, "model").value(name);
  }

  async lackOf(owned: Owned, names: readonly string[]): Promise<Lack | undefined> {
    for (const name of names) if (!(await this.deps.vault.find(holdersOf(owned), name, "model"))) return { name };
    return undefined;
  }

  /** Whether any of the credentials that `by` has used in a task is another by now. */
  async haveChanged(task: Task, by: string): Promise<boolean> {
    for (const { name, level, setAt } of task.credentials.used.filter((use) => use.by === by)) {
      const server = serverOfConsent(name);
      const found = await this.deps.vault.find(
        server ? [consenterOf(task, this.perOf(server))] : holdersOf(task),
        name,
      );
      if (found && (found.holder.level !== level || found.setAt !== setAt)) return true;
    }
    return false;
  }

  async usableOf(owned: Owned, chain: readonly { name: string }[]): Promise<number> {
    const { models } = this.deps.deployment();
    for (const [index, { name }] of chain.entries()) {
      // If that cannot be told now, it is found out before the fallback is asked.
      const lack = index > 0 && (await this.lackOf(owned, models.get(name)?.credentials ?? []).catch(() => undefined));
      if (lack) return index;
    }
    return chain.length;
  }

  /**
   * What each of a task's holders has under the names that it has used, so that a later result cannot bring a value into
   * the log. One that is damaged is no reason to fail a call that may not need it.
   */
  async usedBy(task: Task, deadline: Deadline): Promise<string[]> {
    const { vault, consents, log } = this.deps;
    const read = async (holder: Holder, name: string) => {
      const server = serverOfConsent(name);
      if (server === undefined) return (await vault.find([holder], name))?.value;
      return (await consents.stored(holder, server))?.tokens.accessToken;
    };
    const names = [...new Set(task.credentials.used.map(({ name }) => name))];
    const reads = names.flatMap((name) =>
      holdersOf(task).map((holder) =>
        retryWhileUnavailable(log.clock, deadline, () => read(holder, name)).catch((error) =>
          error instanceof DamagedCredentialError ? undefined : Promise.reject(error),
        ),
      ),
    );
    return (await Promise.all(reads)).flatMap((value) => value ?? []);
  }

  private perOf(server: string): Level {
    return this.deps.deployment().oauth.get(server)?.per ?? "subject";
  }
}
