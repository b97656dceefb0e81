import type { EncryptionKey } from "../../domain/log/encryption.ts";
import type { Owner } from "../../domain/log/owner.ts";
import { isTenantRef } from "../../domain/log/tenant.ts";

/** The end user that a task is about. */
export interface Subject extends Owner {
  name: string;
}

export const isSubject = (owner: Owner | null | undefined): owner is Subject =>
  typeof owner?.name === "string" && !isTenantRef(owner.ref);

/** How long a process may go on using a key that it has read. An erasure waits this out. */
export const KEY_CACHE_MS = 2000;

/** The keys of one scope. A name is that of a subject in the scope's tenant. */
export interface Keyring {
  /** Owns what belongs to no subject or task, and keys the indexes. The master key wraps it like any other. */
  readonly deployment: Owner;
  /** A new key, for a task or a delivery that has no subject. */
  createOwner(): Promise<Owner>;
  /** Makes the subject's reference and key on first use. */
  ensure(name: string): Promise<Subject>;
  byName(name: string): Promise<Subject | undefined>;
  byRef(ref: string): Promise<Owner | undefined>;
  /** Keys for single items, each wrapped by its owner's. Gives their ids, which `itemKeyOwner` can read. */
  createItemKeys(owners: readonly (Owner | null)[]): Promise<string[]>;
  /** An item key is never cached, so one that is destroyed is gone for every process at once. */
  itemKey(id: string): Promise<EncryptionKey | undefined>;
  destroyItemKeys(ids: readonly string[]): Promise<void>;
}

/** The keys of all scopes. With no tenant given, a name or a new key belongs to none. */
export interface KeyStore extends Keyring {
  createOwner(tenantRef?: string | null): Promise<Owner>;
  ensure(name: string, tenantRef?: string | null): Promise<Subject>;
  byName(name: string, tenantRef?: string | null): Promise<Subject | undefined>;
  /** Makes the tenant's reference and key on first use. */
  ensureTenant(name: string): Promise<Owner>;
  tenantNamed(name: string): Promise<Owner | undefined>;
  /**
   * Destroys an owner's key, with its name, its items' keys and their vectors, and a tenant's with those of every owner in
   * it. Says whether the key was there.
   */
  destroy(ref: string): Promise<boolean>;
}

/** An item key's id is its owner's reference, a slash, and a name. Undefined for the id of an owner's own key. */
export function itemKeyOwner(keyId: string): string | null | undefined {
  return keyId.includes("/") ? keyId.slice(0, keyId.indexOf("/")) || null : undefined;
}

/** The owner that a key of either kind is destroyed with. */
export const keyOwnerOf = (keyId: string | null): string | null =>
  (keyId?.includes("/") ? keyId.slice(0, keyId.indexOf("/")) : keyId) || null;
