import { LRUCache } from "lru-cache";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { ownershipIn } from "../log/codec.ts";
import { type Position, START, type StoredEvent } from "../log/event-store.ts";
import { integrityCheck } from "../log/integrity.ts";
import { MissingKeyError } from "../log/owners.ts";
import { beginsFork, needsOf, ownerIn } from "./needs.ts";
import type { Round } from "./round.ts";

/** What the events in the hot store need. Only an owner's own events can name its blobs and files, so no others are opened. */
export class LiveNeeds {
  private readonly needs = new Set<string>();
  /** The owners that have an event which cannot be read, and so may need anything of theirs. */
  private readonly inDoubt = new Set<string>();
  private readonly checkEvent: ReturnType<typeof integrityCheck>;
  /** How much of each stream has been archived or disposed of. */
  private readonly left = new LRUCache<string, { revision: number; position: Position }>({
    max: 10_000,
    fetchMethod: async (stream) => ({
      revision: (await this.round.directory.archivedUpTo([stream])).get(stream) ?? -1,
      position: (await this.round.directory.disposalsOf([stream])).get(stream)?.position ?? START,
    }),
  });
  private reached = START;

  constructor(
    private readonly round: Round,
    private readonly owners: ReadonlySet<string>,
  ) {
    this.checkEvent = integrityCheck(round.log);
  }

  /** Reads what has been stored since the last time. */
  async catchUp(): Promise<void> {
    const { hotLog } = this.round;
    const head = await hotLog.head();
    for await (const stored of hotLog.allEvents(this.reached, head)) {
      await this.round.goOn();
      const owner = stored.content && ownerIn(hotLog, ownershipIn(stored) ?? { keyId: null });
      if ((owner && this.owners.has(owner)) || (beginsFork(stored) && stored.type)) await this.take(stored, owner);
    }
    this.reached = head;
  }

  has(need: string, ownerRefs: readonly string[]): boolean {
    return this.needs.has(need) || ownerRefs.some((ref) => this.inDoubt.has(ref));
  }

  private async take(stored: StoredEvent, owner: string | null): Promise<void> {
    const { log } = this.round;
    const { stream, revision, position } = stored;
    // EventStoreDB shows what has left it until it is scavenged.
    const left = await this.left.forceFetch(stream);
    if (left.revision >= revision || left.position > position) return;
    try {
      const content = owner && this.owners.has(owner) ? await this.checkEvent(stored) : undefined;
      for (const need of await needsOf(log, stored, content)) this.needs.add(need);
    } catch (error) {
      if (!(error instanceof CorruptLogError || error instanceof MissingKeyError)) throw error;
      if (owner) this.inDoubt.add(owner);
    }
  }
}
