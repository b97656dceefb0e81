import { LRUCache } from "lru-cache";
import { upTo } from "../core/cache-size.ts";
import type { Folded } from "./folding.ts";

const UNCLAIMED_MAX = 500;

/** The latest state of each task. Few unclaimed tasks are kept, so that waiting tasks cost little memory. */
export class FoldCache {
  private readonly claimed: LRUCache<string, Folded>;
  private readonly unclaimed = new LRUCache<string, Folded>({ max: UNCLAIMED_MAX });

  constructor(claimedMax: number) {
    this.claimed = new LRUCache(upTo(claimedMax));
  }

  get(id: string): Folded | undefined {
    return this.claimed.get(id) ?? this.unclaimed.get(id);
  }

  clear(): void {
    this.claimed.clear();
    this.unclaimed.clear();
  }

  set(folded: Folded): void {
    const [into, other] =
      folded.task.claim.worker === null ? [this.unclaimed, this.claimed] : [this.claimed, this.unclaimed];
    other.delete(folded.task.id);
    into.set(folded.task.id, folded);
  }
}
