import { type BlobPointer, INLINE_MAX_BYTES } from "../../domain/log/content.ts";
import type { EncryptionKey } from "../../domain/log/encryption.ts";
import { CorruptLogError, decodeHeader, type Header, type StreamHead } from "../../domain/log/envelope.ts";
import { currentVersion } from "../../domain/log/event-type.ts";
import { logEvents } from "../../domain/log/events.ts";
import { digestFor, type Owner } from "../../domain/log/owner.ts";
import { blobStream } from "../../domain/log/streams.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import { lastWhere } from "../core/bisect.ts";
import { waitForSlice } from "../core/slices.ts";
import { type Fields, unwrap, wrap } from "./codec.ts";
import { type EventStore, type StoredEvent, WrongRevisionError } from "./event-store.ts";
import { streamPages } from "./pages.ts";

/**
 * Stores bytes in the stream of that name, which is their digest, one chunk an append. Chunks that are there already
 * are kept, so a write that was cut off is finished by the next, and equal bytes are stored once.
 */
export async function writeBlob(
  store: EventStore,
  deployment: Owner,
  name: string,
  bytes: Buffer,
  key: EncryptionKey | null,
  { at, actor }: Pick<Fields, "at" | "actor">,
): Promise<BlobPointer> {
  const stream = blobStream(name);
  const chunks = Math.ceil(bytes.length / INLINE_MAX_BYTES);
  const version = currentVersion(logEvents.BlobChunkStored);
  const tenantRef = tenantOfRef(key?.id ?? null);
  let head: StreamHead | null = null;
  for (let index = 0; index < chunks; index++) {
    const payload = bytes.subarray(index * INLINE_MAX_BYTES, (index + 1) * INLINE_MAX_BYTES);
    const data = { bytes: payload.length };
    const fields = {
      type: "BlobChunkStored",
      version,
      data,
      at,
      actor,
      causationId: null,
      correlationId: null,
      tenantRef,
    };
    const chunk = wrap(deployment, stream, head, fields, { kind: "bytes", payload }, key && { keyId: key.id, key });
    try {
      await store.append(stream, index - 1, [chunk.bytes]);
      head = chunk.head;
    } catch (error) {
      if (!(error instanceof WrongRevisionError)) throw error;
      // A whole blob may be in the archive, and need not be read.
      if (index === chunks - 1 || (await isWhole(store, stream, chunks))) break;
      head = (await store.read(stream, index, 1))[0] ?? null;
    }
  }
  return { name, chunks };
}

/**
 * The name for an event's content with that digest. Read models and the task itself read that content at once, so it does
 * not share a blob that has left the hot store. It gets a copy, which is numbered.
 */
export async function hotBlobName(log: { retirementOf(stream: string): Promise<unknown> }, digest: string) {
  const nameOf = (copy: number) => (copy === 0 ? digest : `${digest}.${copy}`);
  return nameOf(1 + (await lastWhere(async (copy) => !!(await log.retirementOf(blobStream(nameOf(copy)))))));
}

async function isWhole(store: EventStore, stream: string, chunks: number): Promise<boolean> {
  if (store.continuesPast) return (await store.continuesPast([{ stream, revision: chunks - 2 }])).every(Boolean);
  return (await store.read(stream, chunks - 1, 1)).length > 0;
}

/** `owner` is whose key derived the name. Each chunk says itself which key encrypts it. */
export async function readBlob(
  store: EventStore,
  deployment: Owner,
  { name, chunks }: BlobPointer,
  owner: Pick<Owner, "key"> | null,
) {
  const stream = blobStream(name);
  const stored: StoredEvent[] = [];
  for await (const page of streamPages(store, stream, 0, chunks - 1)) stored.push(...page);
  const keyOf = ({ keyId }: Header) =>
    keyId === null ? null : keyId === deployment.ref ? deployment.key : (owner?.key ?? null);
  await waitForSlice((chunks - 1) * INLINE_MAX_BYTES);
  const bytes = Buffer.concat(
    stored.map((chunk) => {
      const header = decodeHeader(chunk);
      return unwrap(header, chunk, keyOf(header)).payload;
    }),
  );
  if (digestFor(owner, bytes) !== name.split(".")[0]) {
    throw new CorruptLogError({ stream, revision: stored.length }, "the blob does not match its name");
  }
  return bytes;
}
