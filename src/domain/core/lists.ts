export function chunksOf<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

/** Splits the items, in order, into batches of at most `capacity` in all. A larger item is its own batch. */
export function batchesOf<T>(items: readonly T[], sizeOf: (item: T) => number, capacity: number): T[][] {
  const batches: T[][] = [];
  let left = 0;
  for (const item of items) {
    const [size, last] = [sizeOf(item), batches.at(-1)];
    if (last && size <= left) last.push(item);
    else {
      batches.push([item]);
      left = capacity;
    }
    left -= size;
  }
  return batches;
}

/** The largest per-item cap that keeps the total within `capacity`. Large items get what small ones leave. */
export function fairShare(sizes: readonly number[], capacity: number): number {
  let left = capacity;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - index));
    if (size > share) return Math.max(0, share);
    left -= size;
  }
  return Infinity;
}

/** The items by their keys, each group in the order of the list. */
export function groupsOf<T, Key>(items: readonly T[], keyOf: (item: T) => Key): Map<Key, [T, ...T[]]> {
  const groups = new Map<Key, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
