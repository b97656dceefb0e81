import type { Actor } from "../../domain/core/actor.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { Catalog, NewEvent } from "../../domain/log/event-type.ts";
import type { Clock } from "../core/clock.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { type EventStore, type StoredEvent, WrongRevisionError } from "./event-store.ts";
import type { Log } from "./log.ts";

/** The last event of a stream, in a number of reads that grows only with the digits of its length. */
export async function lastEventOf(store: EventStore, stream: string, known = 0): Promise<StoredEvent | undefined> {
  const at = async (revision: number) => (await store.read(stream, revision, 1))[0];
  let last = await at(known);
  if (!last && known > 0) return lastEventOf(store, stream);
  for (let stride = 1, growing = true; last && stride >= 1; stride = growing ? stride * 2 : stride / 2) {
    const further: StoredEvent | undefined = await at(last.revision + stride);
    if (further) last = further;
    else growing = false;
  }
  return last;
}

const APPEND_TRIES = 100;

/** Appends to a stream whose next event depends on its last alone, so that it is never read whole. It holds no text. */
export class StreamEnd<C extends Catalog> {
  private readonly lock = new KeyedLock();
  private known = { stream: "", revision: 0 };

  constructor(
    private readonly deps: { log: Log; clock: Clock },
    private readonly catalog: C,
  ) {}

  async last(stream: string): Promise<StoredEvent | undefined> {
    const last = await lastEventOf(this.deps.log.store, stream, this.known.stream === stream ? this.known.revision : 0);
    this.known = { stream, revision: last?.revision ?? 0 };
    return last;
  }

  append<Made extends NewEvent<C>>(
    stream: string,
    actor: Actor,
    make: (last: StoredEvent | undefined, now: Instant) => Made,
  ): Promise<Made> {
    const { log, clock } = this.deps;
    return this.lock.run(stream, async () => {
      for (let tries = 0; tries < APPEND_TRIES; tries++) {
        const [last, at] = [await this.last(stream), clock.now()];
        const newEvent = make(last, at);
        try {
          await log.append(
            this.catalog,
            { stream, head: last ?? null, ownerRef: null, plain: true, correlationId: null },
            [{ ...newEvent, at, actor }],
            COMMAND_DEADLINE_MS,
          );
          return newEvent;
        } catch (error) {
          if (!(error instanceof WrongRevisionError)) throw error;
        }
      }
      throw new PerdureError("UNAVAILABLE", `${stream} kept changing. Try again.`);
    });
  }
}
