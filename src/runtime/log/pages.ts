import type { EventBytes } from "../../domain/log/envelope.ts";
import type { StoredEvent } from "./event-store.ts";

/** A page ends with the event that brings it to this size, so it always has room for one. */
export const PAGE_BYTES = 8 * 1024 * 1024;
/** How many events a reader of one stream asks for at a time. */
export const PAGE_EVENTS = 256;

type Sized = Pick<EventBytes, "header" | "content">;

export const sizeOf = ({ header, content }: Sized): number => header.length + (content?.length ?? 0);

export const totalSizeOf = (events: readonly Sized[]): number => events.reduce((sum, event) => sum + sizeOf(event), 0);

/** Whether more events may follow a page that was read with that limit. Its length alone does not tell. */
export function isFullPage(page: readonly Sized[], limit: number): boolean {
  return page.length >= limit || totalSizeOf(page) >= PAGE_BYTES;
}

/** As many of the first events as one page holds. */
export function firstPage<Event extends Sized>(events: readonly Event[], limit: number): Event[] {
  const page: Event[] = [];
  let bytes = 0;
  for (const event of events) {
    if (page.length >= limit || bytes >= PAGE_BYTES) break;
    page.push(event);
    bytes += sizeOf(event);
  }
  return page;
}

export interface StreamReader {
  read(stream: string, from: number, limit: number): Promise<StoredEvent[]>;
}

/** Reads a stream from one revision up to another, a page at a time. */
export async function* streamPages(
  reader: StreamReader,
  stream: string,
  from = 0,
  upTo = Infinity,
): AsyncGenerator<StoredEvent[]> {
  for (let next = from; next <= upTo; ) {
    const limit = Math.min(PAGE_EVENTS, upTo - next + 1);
    const page = await reader.read(stream, next, limit);
    const last = page.at(-1);
    if (last) yield page;
    if (!last || !isFullPage(page, limit)) return;
    next = last.revision + 1;
  }
}

/** The last event of a stream, by a binary search that starts from a revision which it is known to have reached. */
export async function lastEvent(reader: StreamReader, stream: string, known = 0): Promise<StoredEvent | undefined> {
  const firstFrom = async (revision: number) => (await reader.read(stream, revision, 1))[0];
  let last = await firstFrom(known);
  if (!last && known > 0) return lastEvent(reader, stream);
  for (let stride = 1, growing = true; last && stride >= 1; stride = growing ? stride * 2 : stride / 2) {
    const further: StoredEvent | undefined = await firstFrom(last.revision + stride);
    if (further) last = further;
    else growing = false;
  }
  return last;
}
