/** It asks for no item past the limit. */
export async function firstOf<Item>(items: AsyncIterable<Item>, limit: number): Promise<Item[]> {
  const found: Item[] = [];
  if (limit > 0) for await (const item of items) if (found.push(item) >= limit) break;
  return found;
}

export async function* kept<Item, Wanted extends Item>(
  items: AsyncIterable<Item>,
  isWanted: (item: Item) => item is Wanted,
): AsyncGenerator<Wanted> {
  for await (const item of items) if (isWanted(item)) yield item;
}

export async function* tapped<Item>(items: AsyncIterable<Item>, onItem: () => void): AsyncGenerator<Item> {
  for await (const item of items) {
    onItem();
    yield item;
  }
}

/**
 * Keeps one item ready, and calls `onReady` when it is. The function that it returns takes that item, gives undefined if
 * there is none yet, and throws what the source threw.
 */
export function readAhead<T>(source: AsyncIterator<T>, onReady: () => void): () => T | undefined {
  let ready: (() => T | undefined) | undefined;
  const pull = async () => {
    ready = undefined;
    ready = await source.next().then(
      ({ done, value }) =>
        () => {
          if (done) return undefined;
          void pull();
          return value;
        },
      (error) => () => {
        throw error;
      },
    );
    onReady();
  };
  void pull();
  return () => ready?.();
}
