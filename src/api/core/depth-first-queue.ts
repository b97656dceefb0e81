/**
 * Runs a few jobs at a time, the deepest of those that wait first and equal ones in order. A tree of jobs is thus
 * finished branch by branch, and does not wait whole in memory.
 */
export class DepthFirstQueue {
  waiting = 0;
  private running = 0;
  private readonly levels: (() => void)[][] = [];

  constructor(private readonly concurrency: number) {}

  async run<T>(depth: number, job: () => T): Promise<Awaited<T>> {
    if (this.running < this.concurrency) this.running++;
    else await this.waitAt(depth);
    try {
      return await job();
    } finally {
      const next = this.levels.findLast((level) => level?.length > 0)?.shift();
      if (next) {
        this.waiting--;
        next();
      } else this.running--;
    }
  }

  private waitAt(depth: number): Promise<void> {
    const level = this.levels[depth] ?? [];
    this.levels[depth] = level;
    this.waiting++;
    return new Promise((resolve) => level.push(resolve));
  }
}
