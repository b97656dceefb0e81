export const ENTRIES_REMEMBERED = 20_000;

/**
 * The keys that a feed's watcher stops remembering. An entry that has left the feed may come back, as after an empty
 * response or from a stale cache, so only the oldest of those are dropped, and only to make room.
 */
export function entriesToDrop(
  seen: ReadonlyMap<string, string>,
  present: ReadonlyMap<string, unknown>,
  max = ENTRIES_REMEMBERED,
): string[] {
  const absent = [...seen.keys()].filter((key) => !present.has(key));
  return absent.slice(0, Math.max(0, absent.length + present.size - max));
}
