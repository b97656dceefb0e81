import { randomFillSync, randomUUID } from "node:crypto";
import type { Actor } from "../../domain/core/actor.ts";
import { sha256 } from "../../domain/core/digest.ts";
import { asObject, isJsonObject, type Json, type JsonObject, parseJson } from "../../domain/core/json.ts";
import { memoize } from "../../domain/core/memoize.ts";
import { type Instant, isoTime } from "../../domain/core/time.ts";
import { type Frame, frame, unframe } from "../../domain/log/content.ts";
import { decrypt, type EncryptionKey, encrypt, IV_BYTES } from "../../domain/log/encryption.ts";
import {
  CorruptLogError,
  type EventBytes,
  encodeEvent,
  FORMAT,
  type Header,
  type StreamHead,
} from "../../domain/log/envelope.ts";
import { authenticator, type Owner } from "../../domain/log/owner.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";

export interface Fields {
  type: string;
  version: number;
  data: unknown;
  at: Instant;
  actor: Actor;
  causationId: string | null;
  correlationId: string | null;
  base?: number | undefined;
  tenantRef: string | null;
}

/** How content is stored: encrypted under a key, plain (null), or not at all because the key has been destroyed. */
export type Protection = { keyId: string; key: EncryptionKey | null } | null;

const SALT_BYTES = 16;

/** Gives the event its id, encrypts its content, links it to the one before and adds its MAC. */
export function wrap(
  deployment: Owner,
  stream: string,
  head: StreamHead | null,
  fields: Fields,
  content: Frame | null,
  protection: Protection,
) {
  const id = randomUUID();
  const kept = protection?.key === null ? null : content;
  const plain = kept && frame(random(SALT_BYTES).toString("base64url"), kept);
  const header: Header = {
    format: FORMAT,
    id,
    stream,
    revision: (head?.revision ?? -1) + 1 - (fields.base ?? 0),
    type: fields.type,
    version: fields.version,
    at: isoTime(fields.at),
    actor: fields.actor,
    causationId: fields.causationId,
    correlationId: fields.correlationId,
    data: fields.data as Json,
    contentDigest: plain && sha256(plain),
    keyId: content && protection ? protection.keyId : null,
    prevHash: head?.hash ?? null,
    base: fields.base,
    tenant: fields.tenantRef ?? undefined,
  };
  const stored = plain && protection?.key ? encrypt(protection.key.secret, random(IV_BYTES), id, plain) : plain;
  const bytes = encodeEvent(header, stored, authenticator(deployment));
  return {
    bytes,
    header,
    head: { id, revision: header.revision + (fields.base ?? 0), hash: bytes.hash } satisfies StreamHead,
  };
}

/** The content of an event that has some, checked against its digest. */
export function unwrap(header: Header, stored: EventBytes, key: EncryptionKey | null): Frame {
  return unframe(plainOf(header, stored, key));
}

export function plainOf(header: Header, { content }: EventBytes, key: EncryptionKey | null): Buffer {
  const plain = content && key ? decrypt(key.secret, header.id, content) : content;
  if (!plain || sha256(plain) !== header.contentDigest) {
    throw new CorruptLogError(header, "the content does not match its digest");
  }
  return plain;
}

/** The fields of an event's data, for a reader that does not know the event's type. */
export function dataOf({ data }: { data: Json }): JsonObject {
  return isJsonObject(data) ? data : {};
}

const pool = Buffer.alloc(4096);
let poolUsed = pool.length;

/** Random bytes for use at once. One system call serves hundreds of events. */
function random(bytes: number): Buffer {
  if (poolUsed + bytes > pool.length) {
    randomFillSync(pool);
    poolUsed = 0;
  }
  poolUsed += bytes;
  return pool.subarray(poolUsed - bytes, poolUsed);
}

/**
 * What a header says of whom the event belongs to. It is not checked, so that a damaged stream is still known as
 * theirs.
 */
export function ownershipIn({ source, header }: EventBytes): Pick<Header, "tenant" | "keyId"> | undefined {
  if (source) return source.header;
  const { format, tenant, keyId } = asObject(parseJson(header.toString()));
  if (format === undefined) return undefined;
  return { tenant: tenantOfRef(String(tenant)) ?? undefined, keyId: typeof keyId === "string" ? keyId : null };
}

/** Every projection and every subscription asks this of the same event, so its header is parsed once. */
export const tenantOfEvent = memoize((event: EventBytes): string | null => ownershipIn(event)?.tenant ?? null);
