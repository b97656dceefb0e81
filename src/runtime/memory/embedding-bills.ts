import { randomUUID } from "node:crypto";
import { embeddingStream, spendEvents } from "../../domain/spend/events.ts";
import { isFree, meteredUsage, newMeter } from "../../domain/task/model/usage.ts";
import type { Instant } from "../../domain/time.ts";
import { withDeadline } from "../async/deadline.ts";
import { COMMAND_PATIENCE_MS } from "../async/outages.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { EventLog } from "../log/event-log.ts";
import type { SpendGuard } from "../spend/guard.ts";
import type { Embedder } from "./ports.ts";

export interface BillingParts {
  log: EventLog;
  spend: SpendGuard;
  now: () => Instant;
}

const REQUEST_MS = 60_000;

/** Makes requests to the embedder, and books each in the spend counters and the log. */
export class EmbeddingBills {
  private readonly stream = embeddingStream(randomUUID());
  private readonly streams: Aggregates<typeof spendEvents, true>;

  constructor(private readonly parts: BillingParts) {
    const kind = { catalog: spendEvents, evolve: () => true as const, sealedFor: () => null, blind: true };
    this.streams = new Aggregates(parts, kind, 1);
  }

  async embed({ embed, model, price }: Embedder, agent: string, texts: string[], abort: AbortSignal) {
    abort.throwIfAborted();
    const meter = newMeter();
    try {
      return await withDeadline(REQUEST_MS, abort, (signal) => embed(texts, signal, meter));
    } finally {
      const usage = meteredUsage(meter, Buffer.byteLength(texts.join("")), price);
      if (!isFree(usage)) {
        await this.parts.spend.charge(agent, randomUUID(), usage, COMMAND_PATIENCE_MS);
        await this.streams.execute(this.stream, { id: "perdure:memory" }, () => [
          { type: "EmbeddingBilled", data: { agent, model, usage }, content: null },
        ]);
      }
    }
  }
}
