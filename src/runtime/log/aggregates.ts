import { LRUCache } from "lru-cache";
import type { Actor } from "../../domain/core/actor.ts";
import type { Instant } from "../../domain/core/time.ts";
import { checkLink, orCorrupt, type StreamHead } from "../../domain/log/envelope.ts";
import type { Catalog, EventIn, NewEvent } from "../../domain/log/event-type.ts";
import { tenantOfStream } from "../../domain/log/tenant.ts";
import { upTo } from "../core/cache-size.ts";
import type { Clock } from "../core/clock.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { decideAndAppend } from "./conflicts.ts";
import type { Log } from "./log.ts";
import { isFullPage, PAGE_EVENTS } from "./pages.ts";
import type { SnapshotStore } from "./snapshot-store.ts";

/** A kind of stream other than a task's. */
interface StreamKind<C extends Catalog, State> {
  catalog: C;
  evolve(state: State | undefined, event: EventIn<C>, stream: string): State;
  /**
   * Whose key encrypts the content of the event that produced this state. Null stands for the tenant, or else the
   * deployment.
   */
  encryptedFor(state: State): string | null;
  /** Set when `evolve` reads only headers, so that no content is decrypted. */
  headersOnly?: boolean;
  /** Set to keep states in memory, which pays only for long streams. Each tenant must have its own names for these. */
  cached?: boolean;
  /** Set for streams that grow without end. A state must then hold content only of the owner that `encryptedFor` names. */
  snapshots?: SnapshotStore;
}

interface Folded<State> {
  state: State;
  head: StreamHead;
}

type Decide<C extends Catalog, State> = (
  state: State | undefined,
  now: Instant,
) => NewEvent<C>[] | Promise<NewEvent<C>[]>;

const SNAPSHOT_EVERY_EVENTS = 500;

const newLock = () => new KeyedLock();
const newStates = () => new LRUCache<string, Folded<unknown>>(upTo(20_000));

/** Loads streams of one kind, and carries out commands on them. */
export class Aggregates<C extends Catalog, State> {
  private readonly lock: KeyedLock;
  private readonly cache: LRUCache<string, Folded<State>> | undefined;

  constructor(
    private readonly deps: { log: Log; clock: Clock },
    private readonly kind: StreamKind<C, State>,
  ) {
    this.lock = deps.log.shared.get(newLock);
    if (kind.cached) this.cache = deps.log.shared.cache(newStates) as typeof this.cache;
  }

  async load(stream: string): Promise<State | undefined> {
    return (await this.fold(stream))?.state;
  }

  /**
   * Gives the state afterwards, and whether this call stored anything. "likely new" skips the first read of the stream.
   */
  execute(
    stream: string,
    actor: Actor,
    decide: Decide<C, State>,
    guess?: "likely new",
  ): Promise<{ state: State | undefined; stored: boolean }> {
    const { log, clock } = this.deps;
    const attempt = async (conflicts: number) => {
      const { state: before, head = null } = (guess && conflicts === 0 ? undefined : await this.fold(stream)) ?? {};
      const at = clock.now();
      const events = (await decide(before, at)).map((newEvent, index) => ({
        ...log.redacted(newEvent),
        at,
        actor,
        revision: (head?.revision ?? -1) + index + 1,
      }));
      const state = events.reduce<State | undefined>((each, event) => this.kind.evolve(each, event, stream), before);
      if (state === undefined || events.length === 0) return { state, stored: false };
      const target = { stream, head, ownerRef: this.kind.encryptedFor(state), correlationId: null };
      await log.append(this.kind.catalog, target, events, COMMAND_DEADLINE_MS);
      return { state, stored: true };
    };
    const busyMessage = `${stream} kept changing while the command was decided. Send it again.`;
    return this.lock.run(stream, () => decideAndAppend(attempt, busyMessage));
  }

  private fold(stream: string) {
    return this.deps.log.reading(stream, () => this.catchUp(stream, this.cache?.get(stream)));
  }

  private async catchUp(stream: string, from: Folded<State> | undefined): Promise<Folded<State> | undefined> {
    const { log } = this.deps;
    let folded = from;
    for await (const page of log.pages(stream, (from?.head.revision ?? -1) + 1)) {
      // Only a stream that fills its first page is worth a query for its snapshot.
      const snapshot = !folded && isFullPage(page, PAGE_EVENTS) && (await this.snapshotOf(stream));
      if (snapshot) return this.catchUp(stream, snapshot);
      for (const stored of page) {
        const event = this.kind.headersOnly
          ? log.peek(this.kind.catalog, stored)
          : await log.open(this.kind.catalog, stored);
        checkLink(folded?.head ?? null, event);
        folded = {
          state: orCorrupt(event, "the event cannot be applied", () => this.kind.evolve(folded?.state, event, stream)),
          head: { id: event.id, revision: event.revision, hash: event.hash },
        };
      }
    }
    if (!folded) return undefined;
    this.cache?.set(stream, folded);
    const dueBy = (each?: Folded<State>) => Math.floor((each?.head.revision ?? 0) / SNAPSHOT_EVERY_EVENTS);
    if (dueBy(folded) > dueBy(from)) await this.saveSnapshot(stream, folded);
    return folded;
  }

  /** The stream's snapshot, if this log has its last event. A log that was restored may not. */
  private async snapshotOf(stream: string): Promise<Folded<State> | undefined> {
    const snapshot = await this.kind.snapshots?.get<Folded<State>>(stream);
    const last = snapshot && (await this.deps.log.ofStream(stream, snapshot.head.revision));
    return last?.hash === snapshot?.head.hash ? snapshot : undefined;
  }

  /** One that cannot be saved only makes a later load longer, and that load saves it. */
  private async saveSnapshot(stream: string, folded: Folded<State>): Promise<void> {
    const ownerRef = this.kind.encryptedFor(folded.state) ?? tenantOfStream(stream);
    await this.kind.snapshots?.put(stream, ownerRef, folded).catch(() => {});
  }
}
