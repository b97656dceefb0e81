/**
 * A tenant is an owner too. Its reference begins the reference of every owner in it, and so the id of each of its keys.
 * Whatever names an owner therefore tells its tenant, with no lookup.
 */
import { type Owned, ownerRefOf } from "./owner.ts";
import { STREAM_PREFIX } from "./streams.ts";

const TENANT_REF = /^t[\da-f]{16}/;

/** `random` has at least 16 hex digits. */
export const tenantRefFrom = (random: string): string => `t${random.slice(0, 16)}`;

/** The reference of a new owner in that tenant, or in none. */
export const refIn = (tenantRef: string | null, random: string): string =>
  tenantRef === null ? random : `${tenantRef}_${random}`;

/** The tenant of an owner or a key. A tenant is in itself. */
export const tenantOfRef = (ref: string | null): string | null => (ref && TENANT_REF.exec(ref)?.[0]) || null;

export const isTenantRef = (ref: string): boolean => tenantOfRef(ref) === ref;

export const tenantOf = (owned: Owned): string | null => tenantOfRef(ownerRefOf(owned));

/** Gives each tenant a stream of its own, where the name is one that people choose, such as a trigger's. */
export const streamIn = (tenantRef: string | null, stream: string): string =>
  tenantRef === null ? stream : `${STREAM_PREFIX}${tenantRef}.${stream.slice(STREAM_PREFIX.length)}`;

/** The tenant of a stream that `streamIn` has named. */
export const tenantOfStream = (stream: string): string | null => tenantOfRef(stream.slice(STREAM_PREFIX.length));

const NAME_MAX_CHARS = 200;

export const isTenantName = (name: string): boolean =>
  name !== "" && name === name.trim() && name.length <= NAME_MAX_CHARS && !/\p{Cc}/u.test(name);

export const TENANT_NAME_RULE = `a tenant's name has 1 to ${NAME_MAX_CHARS} characters, with no control character and no space at either end`;
