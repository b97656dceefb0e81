import { randomBytes } from "node:crypto";
import type { Actor } from "../../domain/core/actor.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import type { Instant } from "../../domain/core/time.ts";
import { credentialEvents, credentialStream, type Holder } from "../../domain/credentials/credential.ts";
import { decrypt, encrypt, IV_BYTES } from "../../domain/log/encryption.ts";
import type { NewEvent } from "../../domain/log/event-type.ts";
import { type Owner, secretFor } from "../../domain/log/owner.ts";
import type { Locks } from "../cluster/ports.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { Log } from "../log/log.ts";
import { livingOwner } from "../log/owners.ts";
import type { CredentialStore } from "./ports.ts";

export interface Credential {
  holder: Holder;
  name: string;
  value: string;
  setAt: Instant;
}

/** A model never gets a value that an end user has set, since the provider would show them the prompts. */
export type Purpose = "model";

export class DamagedCredentialError extends Error {}

const CREDENTIALS_MAX = 100;
/** Begins the name of a row that Perdure keeps for itself, which is no credential. */
export const INTERNAL = "#";

const newLock = () => new KeyedLock();
const secretOf = (owner: Owner) => secretFor(owner, "credentials");

/** Keeps credentials outside the log, each encrypted for its holder. It reaches only the holders in its log's scope. */
export class Vault {
  constructor(
    private readonly log: Log,
    private readonly store: CredentialStore,
    private readonly locks: Locks,
  ) {}

  /** The credential of the first of these holders that has one. */
  async find(holders: readonly Holder[], name: string, purpose?: Purpose): Promise<Credential | undefined> {
    const rows = await this.rowsFor(holders, name, purpose);
    for (const holder of holders) {
      const row = rows.find(({ ownerRef }) => ownerRef === this.ownerRefOf(holder));
      const owner = row && (await this.log.keyring.byRef(row.ownerRef));
      if (!row || !owner) continue;
      const value = decrypt(secretOf(owner), name, row.encrypted)?.toString();
      // Going on to a wider holder would do the work under another account.
      if (value === undefined)
        throw new DamagedCredentialError(`The ${holder.level}'s credential ${name} is damaged. Set it again.`);
      return { holder, name, value, setAt: row.setAt };
    }
    return undefined;
  }

  async has(holders: readonly Holder[], name: string, purpose?: Purpose): Promise<boolean> {
    return (await this.rowsFor(holders, name, purpose)).length > 0;
  }

  async list(holder: Holder): Promise<Pick<Credential, "name" | "setAt">[]> {
    return (await this.store.list(this.ownerRefOf(holder))).filter(({ name }) => !name.startsWith(INTERNAL));
  }

  /** Runs the work while nobody else, in any process, changes that credential. The methods below are called within it. */
  exclusively<T>({ ref }: Holder, name: string, work: () => Promise<T>): Promise<T> {
    const key = `credential ${ref} ${name}`;
    return this.log.shared.get(newLock).run(key, () => this.locks.hold(key, work));
  }

  /** The change is logged first, so that no value is in use which the log does not know of. */
  async set(actor: Actor, holder: Holder, name: string, value: string, byEndUser = false): Promise<void> {
    const others = (await this.list(holder)).filter((each) => each.name !== name);
    if (others.length >= CREDENTIALS_MAX)
      throw new PerdureError(
        "LIMIT_EXCEEDED",
        `The ${holder.level} has ${CREDENTIALS_MAX} credentials, which is the most. Remove one first.`,
      );
    const setAt = await this.record(actor, holder, { type: "CredentialSet", data: dataOf(holder), content: { name } });
    await this.write({ holder, name, value, setAt }, byEndUser);
  }

  /** Says whether there was one. */
  async remove(actor: Actor, holder: Holder, name: string): Promise<boolean> {
    if (!(await this.list(holder)).some((each) => each.name === name)) return false;
    await this.record(actor, holder, { type: "CredentialRemoved", data: dataOf(holder), content: { name } });
    await this.drop(holder, name);
    return true;
  }

  /** Stores a value without an event, as for tokens that have been refreshed. */
  async write({ holder, name, value, setAt }: Credential, byEndUser = false): Promise<void> {
    const owner = (await livingOwner(this.log, { subjectRef: holder.ref })) ?? this.log.keyring.deployment;
    const encrypted = encrypt(secretOf(owner), randomBytes(IV_BYTES), name, Buffer.from(value));
    await this.store.put({ ownerRef: owner.ref, name, encrypted, setAt, byEndUser });
  }

  drop(holder: Holder, name: string): Promise<void> {
    return this.store.remove(this.ownerRefOf(holder), name);
  }

  /** Gives the event's time. */
  private async record(actor: Actor, holder: Holder, event: NewEvent<typeof credentialEvents>): Promise<Instant> {
    const { log } = this;
    const streams = new Aggregates<typeof credentialEvents, Instant>(
      { log, clock: log.clock },
      {
        catalog: credentialEvents,
        evolve: (_before, { at }) => at,
        encryptedFor: () => holder.ref,
        headersOnly: true,
        cached: true,
      },
    );
    return (await streams.execute(credentialStream(holder), actor, () => [event])).state ?? log.clock.now();
  }

  private async rowsFor(holders: readonly Holder[], name: string, purpose: Purpose | undefined) {
    const rows = await this.store.find(holders.map(this.ownerRefOf), name);
    return rows.filter(({ byEndUser }) => !byEndUser || purpose !== "model");
  }

  private readonly ownerRefOf = ({ ref }: Holder): string => ref ?? this.log.keyring.deployment.ref;
}

const dataOf = ({ level, ref }: Holder) => ({ level, subjectRef: level === "subject" ? ref : null });
