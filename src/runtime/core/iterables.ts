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
