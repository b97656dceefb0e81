import type { Domain } from "../../domain/task/feature.ts";
import { Topics } from "../core/topics.ts";
import type { EventStore, Position } from "./event-store.ts";
/** The rare events that every process must hear of, such as an erasure. Hearing them costs no other event's bytes. */
export class Broadcasts {
  private readonly types = new Topics<void>();
  private readonly stopping = new AbortController();
  private running: Promise<void> | undefined;

  constructor(
    private readonly store: EventStore,
    private readonly domain: Domain,
  ) {}

  async start(): Promise<void> {
    this.running = this.pump(await this.store.head());
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  /** The type must have the trait `broadcast`. */
  on(type: string, listener: () => void): () => void {
    if (!this.domain.events[type]?.broadcast) throw new Error(`${type} is not broadcast.`);
    return this.types.on(type, listener);
  }

  private async pump(after: Position): Promise<void> {
    for await (const events of this.store.subscribe(after, this.stopping.signal, {
      types: broadcastTypes(this.domain),
    }))
      for (const { type } of events) this.types.emit(type);
  }
}

export function broadcastTypes({ events }: Domain): string[] {
  return Object.keys(events).filter((type) => events[type]?.broadcast);
}
