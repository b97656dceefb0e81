import { StreamOwners } from "./stream-owners.ts";
/** Binds the log and the keyring to a scope. With `projections/engine/binding.ts`, this is all that keeps scopes apart. */

import { PerdureError } from "../../domain/core/errors.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import type { EventStore } from "./event-store.ts";
import { type Keyring, type KeyStore, keyOwnerOf } from "./keyring.ts";
import { Log } from "./log.ts";
import { covers, type Scope } from "./scope.ts";

/** A caller's rights, before anything has been looked up. */
export interface Rights {
  tenantRef: string | null;
  user?: { name: string; agents: readonly string[] };
}

/** Gives a function that makes a log which holds only what those rights cover. `whole` is the log over these stores. */
export function logBinder(whole: Log, store: EventStore, keys: KeyStore): (rights: Rights) => Log {
  const owners = new StreamOwners(store);
  // A name can have another owner after a disposal.
  whole.shared.cache(() => owners.known);
  return (rights) => {
    const scope = scopeOf(rights, keys);
    const { domain, clock, redaction, shared } = whole;
    const coversStream = async (stream: string) => {
      const owner = await owners.ifReadable(stream);
      return !owner || covers(scope, owner.ref);
    };
    const binding = { scope, shared, covers: coversStream };
    const log = new Log(domain, boundStore(store, owners, scope), boundKeyring(keys, scope), clock, redaction, binding);
    log.onDamage = async (found) => {
      // A stream outside the scope only looks as if it were gone.
      if ((await Promise.all(found.map(({ stream }) => coversStream(stream)))).every(Boolean))
        await whole.onDamage(found);
    };
    return log;
  };
}

function scopeOf({ tenantRef, user }: Rights, keys: KeyStore): Scope {
  if (!user) return { tenantRef };
  // It is kept once found, so that a subscription can still tell its client of the erasure.
  let known: string | undefined;
  const ref = async () => {
    known ??= (await keys.byName(user.name, tenantRef))?.ref;
    return known;
  };
  return { tenantRef, user: { ...user, ref } };
}

function boundStore(store: EventStore, owners: StreamOwners, scope: Scope): EventStore {
  const refuse = (): never => {
    throw new Error("A log that is bound to a scope cannot be read whole.");
  };
  return {
    logId: store.logId,
    head: () => store.head(),
    append: (...args) => store.append(...args),
    // These two are asked only of names that a stream in the scope gives.
    retirementOf: store.retirementOf?.bind(store),
    buildOn: store.buildOn?.bind(store),
    readAll: refuse,
    subscribe: refuse,
    async read(stream, from, limit) {
      try {
        const start = from === 0 && !owners.known.has(stream) ? await store.read(stream, 0, limit) : undefined;
        const owner = await owners.of(stream, start);
        if (!owner || !(await covers(scope, owner.ref))) return [];
        if (start) return start;
      } catch (error) {
        // A stream that has been deleted cannot say whose it was, so it counts as nobody's.
        if (error instanceof CorruptLogError && !(await covers(scope, null))) return [];
        throw error;
      }
      return store.read(stream, from, limit);
    },
  };
}

function boundKeyring(keys: KeyStore, scope: Scope): Keyring {
  const { tenantRef, user } = scope;
  const isOther = (name: string) => user !== undefined && name !== user.name;
  const hasKey = (id: string) => covers(scope, keyOwnerOf(id));
  const byRef = async (ref: string) =>
    ref === keys.deployment.ref || ref === tenantRef || (await hasKey(ref)) ? keys.byRef(ref) : undefined;
  return {
    deployment: keys.deployment,
    byRef,
    byName: async (name) => (isOther(name) ? undefined : keys.byName(name, tenantRef)),
    async ensure(name) {
      if (isOther(name)) throw new PerdureError("FORBIDDEN", "This token may act only for its own subject.");
      return keys.ensure(name, tenantRef);
    },
    createOwner: () => keys.createOwner(tenantRef),
    createItemKeys: (owners) => keys.createItemKeys(owners),
    itemKey: async (id) => ((await hasKey(id)) ? keys.itemKey(id) : undefined),
    async destroyItemKeys(ids) {
      const own = await Promise.all(ids.map(hasKey));
      return keys.destroyItemKeys(ids.filter((_, index) => own[index]));
    },
  };
}
