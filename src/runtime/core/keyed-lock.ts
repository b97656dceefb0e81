/** Runs work for the same key one at a time, and work for different keys concurrently. */
export class KeyedLock {
  private readonly tails = new Map<string, Promise<unknown>>();

  async run<T>(key: string, work: () => Promise<T>): Promise<T> {
    const tail = this.tails.get(key)?.then(work, work) ?? work();
    this.tails.set(key, tail);
    try {
      return await tail;
    } finally {
      if (this.tails.get(key) === tail) this.tails.delete(key);
    }
  }
}
