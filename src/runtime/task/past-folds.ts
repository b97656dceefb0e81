import { LRUCache } from "lru-cache";
import type { Log } from "../log/log.ts";
import type { Folded } from "./folding.ts";

export const MARK_EVERY_EVENTS = 500;

const newMarks = () => new LRUCache<string, Folded>({ max: 500 });

/** The states that long tasks had at every 500th revision, so that moving through a history does not read it each time. */
export class PastFolds {
  private readonly marks: LRUCache<string, Folded>;

  constructor(private readonly log: Log) {
    this.marks = log.shared.cache(newMarks);
  }

  async nearest(id: string, upTo: number): Promise<Folded | undefined> {
    const revision = upTo - (upTo % MARK_EVERY_EVENTS);
    const mark = this.marks.get(`${id}@${revision}`) ?? this.marks.get(`${id}@${revision - MARK_EVERY_EVENTS}`);
    // A fold that was under way during an erasure may have left a mark after the caches were cleared.
    return mark && !(await this.log.isErased(mark.task)) ? mark : undefined;
  }

  offer(id: string, folded: Folded): void {
    const { revision } = folded.head;
    if (revision > 0 && revision % MARK_EVERY_EVENTS === 0) this.marks.set(`${id}@${revision}`, folded);
  }
}
