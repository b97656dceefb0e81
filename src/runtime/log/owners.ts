import { LRUCache } from "lru-cache";
import { PerdureError } from "../../domain/core/errors.ts";
import type { EncryptionKey } from "../../domain/log/encryption.ts";
import { decodeHeader } from "../../domain/log/envelope.ts";
import { nameFor, type Owned, type Owner, ownerRefOf } from "../../domain/log/owner.ts";
import { blobStream, ownerStream } from "../../domain/log/streams.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import type { Locks } from "../cluster/ports.ts";
import { upTo } from "../core/cache-size.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import { dataOf } from "./codec.ts";
import type { EventStore, StoredEvent } from "./event-store.ts";
import { itemKeyOwner, type Keyring } from "./keyring.ts";
import type { Log } from "./log.ts";
import { streamPages } from "./pages.ts";

export class MissingKeyError extends Error {
  override readonly name = "MissingKeyError";

  constructor(ref: string) {
    super(`The key ${ref} is missing, and no erasure is logged. Restore the perdure_keys schema from a backup.`);
  }
}

/** The owner behind a reference in the log. Null once it has been erased. */
export async function ownerOf(ref: string, keyring: Keyring, store: EventStore): Promise<Owner | null> {
  if (erased.has(ref)) return null;
  const owner = await keyring.byRef(ref);
  if (owner) return owner;
  if (!(await ownerHas(store, ref, "ErasureRequested"))) throw new MissingKeyError(ref);
  erased.set(ref, true);
  return null;
}

/** The owners that are known to be erased. An erasure is never undone, so no entry goes stale. */
const erased = new LRUCache<string, true>(upTo(10_000));

/** Whether the owner, or its tenant, has an event of that type. */
export async function ownerHas(
  store: EventStore,
  ref: string,
  type: "ErasureRequested" | "SubjectKeyDestroyed",
): Promise<boolean> {
  for await (const page of streamPages(store, ownerStream(ref)))
    if (page.some((event) => event.type === type)) return true;
  const tenantRef = tenantOfRef(ref);
  return tenantRef !== null && tenantRef !== ref && ownerHas(store, tenantRef, type);
}

export async function isHeld(log: Log, ref: string): Promise<boolean> {
  let last: StoredEvent | undefined;
  for await (const page of log.storedPages(ownerStream(ref)))
    last = page.findLast(({ type }) => type.startsWith("LegalHold")) ?? last;
  return last?.type === "LegalHoldPlaced";
}

export const ALL_TENANTS = "of all";
const newHoldsLock = () => new KeyedLock();

/** A legal hold is in another stream than what it protects, so no expected revision keeps the two apart. */
export function whileHoldsStand<T>(log: Log, locks: Locks, tenantRef: string, work: () => Promise<T>): Promise<T> {
  return log.shared.get(newHoldsLock).run(tenantRef, () => locks.hold(`legal holds ${tenantRef}`, work));
}

/** The key that an event of that stream names. Null once it has been destroyed, as the log must show. */
export async function encryptionKeyOf(
  keyId: string,
  stream: string,
  { keyring, domain }: Log,
  store: EventStore,
): Promise<EncryptionKey | null> {
  const owner = itemKeyOwner(keyId);
  if (owner === undefined) return (await ownerOf(keyId, keyring, store))?.key ?? null;
  const key = await keyring.itemKey(keyId);
  if (key) return key;
  // Only an item's own stream says whether its key was destroyed on purpose.
  if (stream.startsWith(blobStream(""))) return null;
  if (owner !== null && !(await ownerOf(owner, keyring, store))) return null;
  const destroys = (event: StoredEvent) =>
    domain.events[event.type]?.destroysKey && dataOf(decodeHeader(event)).keyId === keyId;
  for await (const page of streamPages(store, stream)) if (page.some(destroys)) return null;
  throw new MissingKeyError(keyId);
}

/**
 * The owner for whom something is about to be written. It throws if that owner has been erased, and gives null only for
 * a task that release 0.1.0 began with no subject.
 */
export async function livingOwner(log: Log, owned: Owned): Promise<Owner | null> {
  const owner = await log.ownerOf(owned);
  if (!owner && ownerRefOf(owned) !== null)
    throw new PerdureError("CONFLICT", `The ${owned.subjectRef === null ? "task" : "subject"} has been erased.`);
  return owner;
}

/** The owner of the log's tenant, if it has one. Work that an erasure has overtaken is tried again, and then sees it. */
export async function tenantOwner(log: Log): Promise<Owner | null> {
  const owner = await log.ownerOf({ subjectRef: log.tenantRef });
  if (!owner && log.tenantRef !== null)
    throw new PerdureError("UNAVAILABLE", "The tenant is being erased. Try again in a moment.");
  return owner;
}

/**
 * The name of a stream that is found before it has an owner of its own. The tenant's key derives it. With no tenant the
 * deployment's key does, unless release 0.1.0 has stored that stream under the plain digest.
 */
export async function sharedName(log: Log, streamOf: (name: string) => string, ...values: unknown[]): Promise<string> {
  const tenant = await tenantOwner(log);
  if (tenant) return nameFor(tenant, ...values);
  const plain = nameFor(null, ...values);
  return (await log.has(streamOf(plain))) ? plain : nameFor(log.keyring.deployment, ...values);
}
