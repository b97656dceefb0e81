import { LRUCache } from "lru-cache";
import type { Folded } from "./folding.ts";

const RESTING_MAX = 500;

/** The latest folds of tasks. Few of those that no worker holds are kept, so that waiting costs no memory. */
export class FoldCache {
  private readonly held: LRUCache<string, Folded>;
  private readonly resting = new LRUCache<string, Folded>({ max: RESTING_MAX });

  constructor(heldMax: number) {
    this.held = new LRUCache({ maxSize: heldMax, sizeCalculation: () => 1 });
  }

  get(id: string): Folded | undefined {
    return this.held.get(id) ?? this.resting.get(id);
  }

  clear(): void {
    this.held.clear();
    this.resting.clear();
  }

  set(folded: Folded): void {
    const [into, other] = folded.task.claim.worker === null ? [this.resting, this.held] : [this.held, this.resting];
    other.delete(folded.task.id);
    into.set(folded.task.id, folded);
  }
}
