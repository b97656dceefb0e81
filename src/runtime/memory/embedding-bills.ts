import { randomUUID } from "node:crypto";
import { isFree, meteredUsage, newMeter } from "../../domain/agent/usage.ts";
import { streamIn } from "../../domain/log/tenant.ts";
import type { Payer } from "../../domain/spend/caps.ts";
import { embeddingStream, spendEvents } from "../../domain/spend/events.ts";
import type { Clock } from "../core/clock.ts";
import { withDeadline } from "../core/deadline.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { Log } from "../log/log.ts";
import type { SpendCaps } from "../spend/guard.ts";
import type { Embedder } from "./ports.ts";

export interface BillingDeps {
  log: Log;
  spend: SpendCaps;
  clock: Clock;
}

const REQUEST_MS = 60_000;

const newStream = () => embeddingStream(randomUUID());

/** Makes requests to the embedder, and bills each in the spend counters and the log. */
export class EmbeddingBills {
  private readonly streams: Aggregates<typeof spendEvents, true>;

  constructor(private readonly deps: BillingDeps) {
    const kind = {
      catalog: spendEvents,
      evolve: () => true as const,
      encryptedFor: () => null,
      headersOnly: true,
      cached: true,
    };
    this.streams = new Aggregates(deps, kind);
  }

  async embed({ embed, model, price }: Embedder, payer: Payer, texts: string[], abort: AbortSignal) {
    abort.throwIfAborted();
    const meter = newMeter();
    try {
      return await withDeadline(this.deps.clock, REQUEST_MS, abort, (signal) => embed(texts, signal, meter));
    } finally {
      const usage = meteredUsage(meter, Buffer.byteLength(texts.join("")), price);
      if (!isFree(usage)) {
        await this.deps.spend.charge(payer, randomUUID(), usage, COMMAND_DEADLINE_MS);
        await this.streams.execute(
          streamIn(payer.tenantRef, this.deps.log.shared.get(newStream)),
          { id: "perdure:memory" },
          () => [{ type: "EmbeddingBilled", data: { agent: payer.agent, model, usage }, content: null }],
        );
      }
    }
  }
}
