/**
 * A block is a run of events in the order of their positions, deflated and then encrypted. Before that it is:
 *
 * | Bytes | Part |
 * |---|---|
 * | 4 | The size of the next part |
 * | n | For each event, a line of JSON with what the store knows of it, then its header |
 * | The rest | The contents, one after another. They come last, since encrypted bytes would spoil the headers' compression. |
 *
 * An event's hash is that of its header, so it is not stored.
 */

import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { deflateRaw, inflateRaw } from "node:zlib";
import { sha256 } from "../../../domain/core/digest.ts";
import { decrypt, encrypt, IV_BYTES } from "../../../domain/log/encryption.ts";
import { type Owner, secretFor } from "../../../domain/log/owner.ts";
import type { StoredEvent } from "../../../runtime/log/event-store.ts";

type Line = [
  position: string,
  stream: string,
  revision: number,
  id: string,
  type: string,
  mac: string | null,
  headerBytes: number,
  contentBytes: number | null,
];

/** A reader of one stream passes over most of a block's events, so each is hashed only when it is taken. */
export type Unhashed = Omit<StoredEvent, "hash">;

export const hashed = (event: Unhashed): StoredEvent => ({ ...event, hash: sha256(event.header) });

const secretOf = (deployment: Owner, segment: string) => secretFor(deployment, `segment ${segment}`);

export async function encodeBlock(deployment: Owner, segment: string, events: readonly StoredEvent[]): Promise<Buffer> {
  const headers = Buffer.concat(
    events.flatMap(({ position, stream, revision, id, type, mac, header, content }) => {
      const line: Line = [position, stream, revision, id, type, mac ?? null, header.length, content?.length ?? null];
      return [Buffer.from(`${JSON.stringify(line)}\n`), header];
    }),
  );
  const size = Buffer.alloc(4);
  size.writeUInt32BE(headers.length);
  const plain = Buffer.concat([size, headers, ...events.flatMap(({ content }) => content ?? [])]);
  return encrypt(secretOf(deployment, segment), randomBytes(IV_BYTES), "", await promisify(deflateRaw)(plain));
}

/** Undefined if the block was written under another key. */
export async function decodeBlock(deployment: Owner, segment: string, bytes: Buffer): Promise<Unhashed[] | undefined> {
  const deflated = decrypt(secretOf(deployment, segment), "", bytes);
  if (!deflated) return undefined;
  const plain = await promisify(inflateRaw)(deflated);
  const headersEnd = 4 + plain.readUInt32BE(0);
  const events: Unhashed[] = [];
  for (let at = 4, contentAt = headersEnd; at < headersEnd; ) {
    const lineEnd = plain.indexOf("\n", at);
    const line: Line = JSON.parse(plain.toString("utf8", at, lineEnd));
    const [position, stream, revision, id, type, mac, headerBytes, contentBytes] = line;
    at = lineEnd + 1 + headerBytes;
    const header = plain.subarray(lineEnd + 1, at);
    const content = contentBytes === null ? null : plain.subarray(contentAt, contentAt + contentBytes);
    contentAt += contentBytes ?? 0;
    events.push({ position, stream, revision, id, type, header, content, mac: mac ?? undefined });
  }
  return events;
}
