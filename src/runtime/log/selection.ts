import type { Position, StoredEvent } from "./event-store.ts";

/** One of `count` shares of the log, from 0. A stream is in exactly one. */
export interface Partition {
  index: number;
  count: number;
}

export const UNSPLIT: Partition = { index: 0, count: 1 };

export const partitionsOf = (count: number): Partition[] =>
  Array.from({ length: count }, (_, index) => ({ index, count }));

/** The events of these types, and those of the streams in this partition. */
export interface Selection {
  types: readonly string[];
  partition?: Partition;
}

/** The names of busy streams end in random digits, so their last bytes spread them evenly. */
export const PARTITION_WEIGHTS = [1, 31, 961, 29_791];

export function isInPartition(stream: string, { index, count }: Partition): boolean {
  if (count === 1) return true;
  const sum = PARTITION_WEIGHTS.reduce(
    (sum, weight, back) => sum + weight * stream.charCodeAt(stream.length - 1 - back),
    0,
  );
  return sum % count === index;
}

const NO_BYTES = Buffer.alloc(0);

/** Stands in a page for events that were left out, so that their reader still moves past them. */
export function placeholderAt(position: Position): StoredEvent {
  return { position, stream: "", revision: 0, id: "", type: "", hash: "", header: NO_BYTES, content: null };
}

export const isPlaceholder = ({ stream }: StoredEvent): boolean => stream === "";
