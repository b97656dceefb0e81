interface Cache {
  clear(): void;
}

/**
 * The caches and locks of one process. Services are made anew for each scope, so they keep here what must outlive them.
 * Each piece is known by the function that makes it.
 */
export class SharedState {
  private readonly pieces = new Map<() => unknown, unknown>();
  private readonly caches: Cache[] = [];

  get<Piece>(make: () => Piece): Piece {
    if (!this.pieces.has(make)) this.pieces.set(make, make());
    return this.pieces.get(make) as Piece;
  }

  /** Like `get`, for a cache that holds content, which an erasure must clear. */
  cache<Piece extends Cache>(make: () => Piece): Piece {
    if (!this.pieces.has(make)) this.caches.push(this.get(make));
    return this.get(make);
  }

  dropCaches(): void {
    for (const cache of this.caches) cache.clear();
  }
}
