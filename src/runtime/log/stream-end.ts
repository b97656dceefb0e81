import { LRUCache } from "lru-cache";
import type { Actor } from "../../domain/core/actor.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { Catalog, NewEvent } from "../../domain/log/event-type.ts";
import { upTo } from "../core/cache-size.ts";
import type { Clock } from "../core/clock.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { decideAndAppend } from "./conflicts.ts";
import type { StoredEvent } from "./event-store.ts";
import type { Log } from "./log.ts";

/** Appends to a stream whose next event depends on its last alone, so that it is never read whole. It holds no text. */
export class StreamEnd<C extends Catalog> {
  private readonly lock = new KeyedLock();
  /** The revision that each stream is known to have reached. */
  private readonly known = new LRUCache<string, number>(upTo(5000));

  constructor(
    private readonly deps: { log: Log; clock: Clock },
    private readonly catalog: C,
  ) {}

  async last(stream: string): Promise<StoredEvent | undefined> {
    const last = await this.deps.log.last(stream, this.known.get(stream));
    this.known.set(stream, last?.revision ?? 0);
    return last;
  }

  append<Made extends NewEvent<C>>(
    stream: string,
    actor: Actor,
    make: (last: StoredEvent | undefined, now: Instant) => Made,
  ): Promise<Made> {
    const { log, clock } = this.deps;
    const attempt = async () => {
      const [last, at] = [await this.last(stream), clock.now()];
      const newEvent = make(last, at);
      const target = { stream, head: last ?? null, ownerRef: null, plain: true, correlationId: null };
      await log.append(this.catalog, target, [{ ...newEvent, at, actor }], COMMAND_DEADLINE_MS);
      return newEvent;
    };
    return this.lock.run(stream, () => decideAndAppend(attempt, `${stream} kept changing. Try again.`));
  }
}
