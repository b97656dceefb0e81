import { LRUCache } from "lru-cache";
import type { Actor } from "../../domain/actor.ts";
import { PerdureError } from "../../domain/errors.ts";
import type { Tip } from "../../domain/log/envelope.ts";
import { checkLink, orDamaged } from "../../domain/log/envelope.ts";
import type { Catalog, Draft, Fact } from "../../domain/log/event-type.ts";
import type { Instant } from "../../domain/time.ts";
import { KeyedLock } from "../async/keyed-lock.ts";
import { COMMAND_PATIENCE_MS } from "../async/outages.ts";
import type { EventLog } from "./event-log.ts";
import { WrongRevisionError } from "./event-store.ts";

/** A kind of stream other than a task's. */
export interface StreamKind<C extends Catalog, State> {
  catalog: C;
  evolve(state: State | undefined, event: Fact<C>, stream: string): State;
  /** Whose key seals the content of the event that left this state. Null stands for the deployment. */
  sealedFor(state: State): string | null;
  /** Whether the fold needs no content. */
  blind?: boolean;
}

type Decide<C extends Catalog, State> = (state: State | undefined, now: Instant) => Draft<C>[] | Promise<Draft<C>[]>;

const CONFLICTS_MAX = 100;

/** Load, decide, append, and decide again when someone else appended first. */
export class Aggregates<C extends Catalog, State> {
  private readonly lock = new KeyedLock();
  private readonly folds: LRUCache<string, { state: State; tip: Tip }> | undefined;

  /** `held` folds are kept, which pays only for long streams. */
  constructor(
    private readonly parts: { log: EventLog; now: () => Instant },
    private readonly kind: StreamKind<C, State>,
    held = 0,
  ) {
    if (held > 0) this.folds = new LRUCache({ max: held });
    if (this.folds && !kind.blind) parts.log.registerCache(this.folds);
  }

  async load(stream: string): Promise<State | undefined> {
    return (await this.fold(stream))?.state;
  }

  /** Gives the state afterwards, and whether this call stored anything. */
  execute(
    stream: string,
    actor: Actor,
    decide: Decide<C, State>,
    guess?: "likely new",
  ): Promise<{ state: State | undefined; stored: boolean }> {
    const { log, now } = this.parts;
    return this.lock.run(stream, async () => {
      for (let conflicts = 0; conflicts < CONFLICTS_MAX; conflicts++) {
        const { state: before, tip = null } = (guess && conflicts === 0 ? undefined : await this.fold(stream)) ?? {};
        const at = now();
        const events = (await decide(before, at)).map((draft, index) => ({
          ...log.redacted(draft),
          at,
          actor,
          revision: (tip?.revision ?? -1) + index + 1,
        }));
        const state = events.reduce<State | undefined>((each, event) => this.kind.evolve(each, event, stream), before);
        if (state === undefined || events.length === 0) return { state, stored: false };
        try {
          await log.append(
            this.kind.catalog,
            { stream, tip, ownerRef: this.kind.sealedFor(state), correlationId: null },
            events,
            COMMAND_PATIENCE_MS,
          );
          return { state, stored: true };
        } catch (error) {
          if (!(error instanceof WrongRevisionError)) throw error;
        }
      }
      throw new PerdureError("UNAVAILABLE", `${stream} kept changing while the command was decided. Send it again.`);
    });
  }

  private fold(stream: string) {
    return this.parts.log.reading(stream, () => this.foldOn(stream));
  }

  private async foldOn(stream: string) {
    const { log } = this.parts;
    let folded = this.folds?.get(stream);
    for await (const page of log.pages(stream, (folded?.tip.revision ?? -1) + 1)) {
      for (const stored of page) {
        const event = this.kind.blind ? log.peek(this.kind.catalog, stored) : await log.open(this.kind.catalog, stored);
        checkLink(folded?.tip ?? null, event);
        folded = {
          state: orDamaged(event, "the event cannot be applied", () => this.kind.evolve(folded?.state, event, stream)),
          tip: { id: event.id, revision: event.revision, hash: event.hash },
        };
      }
    }
    if (folded) this.folds?.set(stream, folded);
    return folded;
  }
}
