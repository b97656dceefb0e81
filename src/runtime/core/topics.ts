/** Listeners by key. A key with no listener holds no memory. */
export class Topics<T> {
  private readonly listeners = new Map<string, Set<(value: T) => void>>();

  /** Returns the function that stops listening. */
  on(key: string, listener: (value: T) => void): () => void {
    const set = this.listeners.get(key) ?? new Set();
    this.listeners.set(key, set.add(listener));
    return () => {
      if (set.delete(listener) && set.size === 0) this.listeners.delete(key);
    };
  }

  has(key: string): boolean {
    return this.listeners.has(key);
  }

  emit(key: string, value: T): void {
    for (const listener of this.listeners.get(key) ?? []) listener(value);
  }

  get isEmpty(): boolean {
    return this.listeners.size === 0;
  }

  get size(): number {
    return [...this.listeners.values()].reduce((count, set) => count + set.size, 0);
  }
}
