/** Bounds an `LRUCache` as `max` does, but without allocating room for all of its entries at once. */
export const upTo = (entries: number) => ({ maxSize: entries, sizeCalculation: () => 1 });
