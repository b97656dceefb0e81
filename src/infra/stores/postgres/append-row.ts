/**
 * Turns the events of one append into the columns of its row, and back, byte for byte. A header mostly repeats its row,
 * its neighbours and hex digits, so it is stored in parts:
 *
 * | Bytes | Part |
 * |---|---|
 * | 1 | Flags |
 * | 4 | The size of the content, if there is any |
 * | 16 + 32 | The id and the hash, except for the last event, whose row has them |
 * | 16, 16, 32, 32 | The MAC, the cause, the content's digest and the previous hash, where the flags say so |
 * | 4 + n | The rest as lines of JSON. A line is empty where the event before had the same. |
 *
 * A header in any other form is stored whole in the place of those lines. A row that release 0.1.0 wrote has one event,
 * and its header as plain JSON.
 */

import type { EventBytes } from "../../../domain/log/envelope.ts";
import { taskIdOf } from "../../../domain/log/streams.ts";
import type { Position, StoredEvent } from "../../../runtime/log/event-store.ts";
import { sizeOf } from "../../../runtime/log/pages.ts";

/** `position`, `revision`, `id` and `hash` are those of the last event. */
export interface AppendRow {
  position: string;
  stream: string;
  revision: number;
  id: string;
  hash: string;
  /** Joined by commas. */
  types: string;
  headers: Buffer;
  content: Buffer | null;
}

/** Padded, so that positions compare as strings. */
export const toPosition = (serial: string | number): Position => String(Math.max(0, Number(serial))).padStart(16, "0");

const [CONTENT, MAC, WHOLE, CAUSE, CAUSED_BY_LAST, DIGEST, LINK] = [1, 2, 4, 8, 16, 32, 64];
/** Always set, so that the first byte is never that of JSON. */
const PACKED = 128;
/** What an event may take besides its header. */
export const PARTS_MAX_BYTES = 192;

const UUID = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}";
const HASH = "[0-9a-f]{64}";
const AFTER_START = new RegExp(
  `"version":(\\d+),"at":"([^"\\n]+)","actor":(.+?),"causationId":(?:null|"(${UUID})"),"correlationId":(null|"[^"\\n]*"),` +
    `"data":(.+),"contentDigest":(?:null|"(${HASH})"),"keyId":(null|"[^"\\n]*"),"prevHash":(?:null|"(${HASH})")(.*\\})$`,
  "y",
);

const startOf = (id: string, stream: string, revision: number, type: string) =>
  `{"format":1,"id":"${id}","stream":"${stream}","revision":${revision},"type":"${type}",`;

/** The lines that need not be stored for an append's first event. */
const usualLines = (stream: string) => ["1", "", "", `"${taskIdOf(stream)}"`, "", "null", "}"];

/** Reading one event costs its whole row, so a row ends with the event that brings it to this size. */
const ROW_BYTES = 6000;

export function rowsOf(events: readonly EventBytes[]): EventBytes[][] {
  const rows: EventBytes[][] = [];
  let bytes = Infinity;
  for (const event of events) {
    if (bytes >= ROW_BYTES) {
      rows.push([]);
      bytes = 0;
    }
    rows.at(-1)?.push(event);
    bytes += sizeOf(event);
  }
  return rows;
}

/** Writes digits that must fill that many bytes, and gives where they end. */
export function writeHex(into: Buffer, at: number, digits: string, bytes: number): number {
  if (into.write(digits, at, bytes, "hex") !== bytes) throw new Error("An event has a malformed id, hash or MAC.");
  return at + bytes;
}

export const idAndHashOf = ({ id, hash }: EventBytes): string => id.replaceAll("-", "") + hash;

/** Writes the column `headers` into `into`, from that offset, and gives where it ends. */
export function packHeaders(
  stream: string,
  first: number,
  events: readonly EventBytes[],
  into: Buffer,
  offset: number,
) {
  let at = offset;
  let before = usualLines(stream);
  for (const [index, event] of events.entries()) {
    const { id, type, mac, header, content } = event;
    if (type.includes(",")) throw new Error("An event's type has a comma.");
    const previous = events[index - 1];
    const flagsAt = at++;
    let flags = PACKED | (content ? CONTENT : 0) | (mac ? MAC : 0);
    if (content) at = into.writeUInt32BE(content.length, at);
    if (index < events.length - 1) at = writeHex(into, at, idAndHashOf(event), 48);
    if (mac) at = writeHex(into, at, mac, 16);
    let text = header.toString("latin1");
    const start = startOf(id, stream, first + index, type);
    AFTER_START.lastIndex = start.length;
    const parts = text.startsWith(start) ? AFTER_START.exec(text) : null;
    if (parts && (parts[9] || !previous)) {
      const [
        ,
        version = "",
        time = "",
        actor = "",
        cause,
        correlation = "",
        data = "",
        digest,
        key = "",
        link,
        end = "",
      ] = parts;
      if (cause) flags |= cause === previous?.id ? CAUSED_BY_LAST : CAUSE;
      if (digest) flags |= DIGEST;
      if (link && link !== previous?.hash) flags |= LINK;
      if (cause && flags & CAUSE) at = writeHex(into, at, cause.replaceAll("-", ""), 16);
      if (digest) at = writeHex(into, at, digest, 32);
      if (link && flags & LINK) at = writeHex(into, at, link, 32);
      const lines = [version, time, actor, correlation, data, key, end];
      text = lines.map((line, number) => (line === before[number] ? "" : line)).join("\n");
      before = lines;
    } else flags |= WHOLE;
    into[flagsAt] = flags;
    at = into.writeUInt32BE(text.length, at);
    at += into.write(text, at, "latin1");
  }
  return at;
}

/** Bytes in any other form come out as events that do not match their hashes. */
export function eventsIn(row: AppendRow): StoredEvent[] {
  const { stream, headers } = row;
  const types = row.types.split(",");
  const isPlain = types.length === 1 && (headers[0] ?? 0) < PACKED;
  const events: StoredEvent[] = [];
  let [at, contentAt, lines] = [0, 0, usualLines(stream)];
  const read = (bytes: number, encoding: "hex" | "latin1") => {
    at += bytes;
    return headers.toString(encoding, at - bytes, at);
  };
  const readSize = () => {
    at += 4;
    return at <= headers.length ? headers.readUInt32BE(at - 4) : 0;
  };
  const readUuid = () => `${read(4, "hex")}-${read(2, "hex")}-${read(2, "hex")}-${read(2, "hex")}-${read(6, "hex")}`;
  for (const [index, type] of types.entries()) {
    const following = types.length - 1 - index;
    const [position, revision] = [toPosition(Number(row.position) - following), row.revision - following];
    if (isPlain)
      return [{ position, stream, revision, id: row.id, type, hash: row.hash, header: headers, content: row.content }];
    const flags = headers[at++] ?? 0;
    const size = flags & CONTENT ? readSize() : undefined;
    const [id, hash] = following > 0 ? [readUuid(), read(32, "hex")] : [row.id, row.hash];
    const mac = flags & MAC ? read(16, "hex") : undefined;
    const previous = events.at(-1);
    const cause = flags & CAUSE ? readUuid() : flags & CAUSED_BY_LAST ? previous?.id : undefined;
    const digest = flags & DIGEST ? read(32, "hex") : undefined;
    const link = flags & LINK ? read(32, "hex") : previous?.hash;
    let text = read(readSize(), "latin1");
    if (!(flags & WHOLE)) {
      const before = lines;
      lines = text.split("\n").map((line, number) => line || (before[number] ?? ""));
      const [version, time, actor, correlation, data, key, end] = lines;
      text = `${startOf(id, stream, revision, type)}"version":${version},"at":"${time}","actor":${actor},"causationId":${quoted(cause)},"correlationId":${correlation},"data":${data},"contentDigest":${quoted(digest)},"keyId":${key},"prevHash":${quoted(link)}${end}`;
    }
    // Content that no event accounts for goes to the last, where it is noticed.
    const rest = row.content?.subarray(contentAt, following > 0 ? contentAt + (size ?? 0) : undefined) ?? null;
    contentAt += size ?? 0;
    const content = size !== undefined || rest?.length ? rest : null;
    events.push({ position, stream, revision, id, type, hash, header: Buffer.from(text, "latin1"), content, mac });
  }
  return events;
}

const quoted = (text: string | undefined) => (text === undefined ? "null" : `"${text}"`);
