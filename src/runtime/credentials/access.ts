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
import type { Credential, Vault } from "./vault.ts";

export const CREDENTIALS: Actor = { id: "perdure:credentials" };

export type Lack = Pick<CredentialWait, "name" | "level">;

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

/** Whose credentials a piece of work may have, and what happens before it gets one. */
interface Borrower {
  holders: readonly Holder[];
  consenter(server: string): Holder;
  beforeUse(credential: Omit<Credential, "value">, secret: string): Promise<unknown>;
}

export function accessFor(
  { vault, consents, log }: AccessDeps,
  borrower: Borrower,
  deadline: Deadline,
): CredentialAccess {
  const handOut = (lack: Lack, find: () => Promise<Credential | undefined>) =>
    retryWhileUnavailable(log.clock, deadline, async () => {
      const found = await find();
      if (!found) throw new MissingCredentialError(lack);
      noteSecretInUse(found.value);
      await borrower.beforeUse(found, found.value);
      return found.value;
    });
  return {
    value: (name) => handOut({ name }, () => vault.find(borrower.holders, name)),
    accessToken(server, refused) {
      const holder = borrower.consenter(server);
      return handOut({ name: consentName(server), level: holder.level }, async () => {
        const consent = await consents.current(holder, server, refused);
        return consent && { ...consent, value: consent.tokens.accessToken };
      });
    },
  };
}

/** Finds the credentials of tasks, and logs each use in the task before the value is handed out. */
export class TaskCredentials implements ModelCredentials {
  constructor(private readonly deps: AccessDeps) {}

  /** `by` names the tool or the model. */
  access(task: Task, by: string, deadline: Deadline, onSecret = (_secret: string) => {}): CredentialAccess {
    const beforeUse: Borrower["beforeUse"] = async ({ name, holder: { level }, setAt }, secret) => {
      onSecret(secret);
      const use = { name, level, setAt, by };
      if (hasLoggedUse(task, use)) return;
      await this.deps.dispatcher.execute(task.id, async () => ({ command: recordUse(use), actor: CREDENTIALS }));
    };
    const consenter = (server: string) => consenterOf(task, this.perOf(server));
    return accessFor(this.deps, { holders: holdersOf(task), consenter, beforeUse }, deadline);
  }

  forModel(task: Task, model: string, signal: AbortSignal): (name: string) => Promise<string> {
    return (name) => this.access(task, `model ${model}`, signal).value(name);
  }

  /** The first of those credentials that a task with that owner would not get. */
  async lackOf(owned: Owned, names: readonly string[]): Promise<Lack | undefined> {
    for (const name of names) {
      if ((await this.peek(owned, name)) !== undefined) continue;
      const server = serverOfConsent(name);
      return server === undefined ? { name } : { name, level: consenterOf(owned, this.perOf(server)).level };
    }
    return undefined;
  }

  /** The present values of the credentials that a task has used, so that a later result cannot bring one into the log. */
  async usedBy(task: Task, deadline: Deadline): Promise<string[]> {
    const names = [...new Set(task.credentials.used.map(({ name }) => name))];
    const read = () => Promise.all(names.map((name) => this.peek(task, name)));
    return (await retryWhileUnavailable(this.deps.log.clock, deadline, read)).flatMap((value) => value ?? []);
  }

  private async peek(owned: Owned, name: string): Promise<string | undefined> {
    const { vault, consents } = this.deps;
    const server = serverOfConsent(name);
    if (server === undefined) return (await vault.find(holdersOf(owned), name))?.value;
    return (await consents.stored(consenterOf(owned, this.perOf(server)), server))?.tokens.accessToken;
  }

  private perOf(server: string): Level {
    return this.deps.deployment().oauth.get(server)?.per ?? "subject";
  }
}
