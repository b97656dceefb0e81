import { hasCode } from "../../domain/core/errors.ts";
import { asObject } from "../../domain/core/json.ts";
import { groupsOf } from "../../domain/core/lists.ts";
import { cutToBytes } from "../../domain/core/text.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import type { Scored } from "../../domain/memory/ranking.ts";
import { agentOwner, type Memory, spaceOwner } from "../../domain/memory/slot.ts";
import type { Payer } from "../../domain/spend/caps.ts";
import type { Job } from "../cluster/scheduler.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Logger } from "../core/logger.ts";
import type { Deployment } from "../tools/deployment.ts";
import { type BillingDeps, EmbeddingBills } from "./embedding-bills.ts";
import type { Embedder, MemoryFilter, MemoryIndex, VectorStore } from "./ports.ts";
import type { MemoryStore } from "./store.ts";

interface EmbeddingDeps extends BillingDeps {
  store: MemoryStore;
  index: MemoryIndex;
  vectors: VectorStore;
  deployment: () => Deployment;
  logger: Logger;
}

const EMBEDDED_AT_ONCE = 64;
const EMBEDDED_MAX_BYTES = 8000;
const QUERY_MS = 5000;
const COOLDOWN_MS = 15_000;

const keyOf = ({ agent, tenantRef }: Payer) => `${agent} ${tenantRef}`;
const isRefusal = (error: unknown) => [400, 413, 422].some((status) => status === asObject(error).status);

/** An agent pays for its own memories. A space's are paid for by the first agent that may write to it, or else read it. */
function payerOf({ memory }: Deployment, owner: string): string {
  if (owner.startsWith(agentOwner(""))) return owner.slice(agentOwner("").length);
  const space = memory.spaces.get(owner.slice(spaceOwner("").length));
  return space?.write[0] ?? space?.read[0] ?? owner;
}

/** By the embedder's name, the model that its last answer showed. */
const newModels = () => new Map<string, string>();
const newCooldowns = () => new WeakMap<Embedder, number>();

/** Vectors are a cache beside the log: a rebuild leaves them alone, and search by words never needs them. */
export class Embeddings {
  private readonly models: Map<string, string>;
  private readonly coolingUntil: WeakMap<Embedder, number>;
  private readonly bills: EmbeddingBills;

  constructor(private readonly deps: EmbeddingDeps) {
    this.bills = new EmbeddingBills(deps);
    this.models = deps.log.shared.get(newModels);
    this.coolingUntil = deps.log.shared.get(newCooldowns);
  }

  /**
   * Searches by vector. The result is empty if there is no embedder, it fails, or a spend cap is reached. `matches` are
   * the keyword results, which are embedded first so that none loses its place for lack of a vector.
   */
  async nearest(text: string, filter: MemoryFilter, limit: number, matches: readonly Scored[]): Promise<Scored[]> {
    const { deployment, vectors, spend } = this.deps;
    const { embedder } = deployment().memory;
    if (!embedder || this.isCoolingDown(embedder)) return [];
    try {
      const payer = { agent: payerOf(deployment(), filter.owners[0] ?? ""), tenantRef: this.deps.log.tenantRef };
      if (await spend.reached(payer)) return [];
      return await withDeadline(this.deps.clock, QUERY_MS, undefined, async (signal) => {
        const [vector = []] = await this.embed(embedder, payer, [text], signal);
        const model = await this.modelOf(embedder);
        const lacking = await Promise.all(
          [{ ids: matches.slice(0, EMBEDDED_AT_ONCE).map(({ id }) => id) }, filter].map((where) =>
            vectors.missing(model, where, EMBEDDED_AT_ONCE),
          ),
        );
        const ids = [...new Set(lacking.flatMap((each) => each.ids))].slice(0, EMBEDDED_AT_ONCE);
        const capped = await this.fill(embedder, ids, signal);
        return capped.length > 0 ? [] : vectors.nearest(model, vector, filter, limit);
      });
    } catch (error) {
      this.startCooldown(embedder, error);
      return [];
    }
  }

  job(): Job {
    const { deployment, vectors, spend } = this.deps;
    /** `skipped` holds the cursor to go back to for each payer whose spend cap held its memories back. */
    const startOn = (model: string) => ({
      model,
      after: "",
      settled: false,
      skipped: new Map<string, { payer: Payer; cursor: string }>(),
    });
    let progress = startOn("");
    const catchUp = async (embedder: Embedder, stopping: AbortSignal) => {
      const goesOn = () => !stopping.aborted && deployment().memory.embedder === embedder;
      for (const [key, { payer, cursor }] of progress.skipped) {
        if (await spend.reached(payer)) continue;
        progress.skipped.delete(key);
        if (cursor < progress.after) progress.after = cursor;
      }
      while (goesOn()) {
        const model = await this.modelOf(embedder);
        if (model !== progress.model) progress = startOn(model);
        const { ids, reached } = await vectors.missing(model, progress, EMBEDDED_AT_ONCE);
        for (const payer of await this.fill(embedder, ids, stopping))
          if (!progress.skipped.has(keyOf(payer)))
            progress.skipped.set(keyOf(payer), { payer, cursor: progress.after });
        if (reached === progress.after) break;
        progress.after = reached;
      }
      if (progress.settled || progress.after === "" || progress.skipped.size > 0 || !goesOn()) return;
      await vectors.settle(progress.model);
      progress.settled = true;
    };
    return {
      name: "embed memories",
      run: async (stopping) => {
        const { embedder } = deployment().memory;
        if (embedder && !this.isCoolingDown(embedder))
          await catchUp(embedder, stopping).catch((error) => stopping.aborted || this.startCooldown(embedder, error));
      },
    };
  }

  private async modelOf({ name }: Embedder): Promise<string> {
    return this.models.get(name) ?? (await this.deps.vectors.modelOf(name)) ?? name;
  }

  private async embed(embedder: Embedder, payer: Payer, texts: string[], signal: AbortSignal): Promise<number[][]> {
    const inputs = texts.map((text) => cutToBytes(text, EMBEDDED_MAX_BYTES).toWellFormed());
    const vectors = await this.bills.embed(embedder, payer, inputs, signal);
    const length = vectors[0]?.length;
    const isValid = (vector: number[]) => vector.length === length && vector.every(Number.isFinite);
    if (!length || vectors.length !== texts.length || !vectors.every(isValid))
      throw new Error("It did not give one vector of numbers for each text.");
    this.models.set(embedder.name, `${embedder.name}_${length}`);
    return vectors;
  }

  /** Embeds these memories, and returns the payers whose memories were skipped because of a spend cap. */
  private async fill(embedder: Embedder, ids: string[], signal: AbortSignal): Promise<Payer[]> {
    const { store, deployment, spend } = this.deps;
    const payerFor = ({ owner, keyId }: Memory) => ({
      agent: payerOf(deployment(), owner),
      tenantRef: tenantOfRef(keyId),
    });
    const capped: Payer[] = [];
    for (const own of groupsOf(await store.findAll(ids), (memory) => keyOf(payerFor(memory))).values()) {
      const payer = payerFor(own[0]);
      if (await spend.reached(payer)) capped.push(payer);
      else await this.fillFor(embedder, payer, own, signal);
    }
    return capped;
  }

  private async fillFor(embedder: Embedder, payer: Payer, memories: Memory[], signal: AbortSignal): Promise<void> {
    const texts = memories.map(({ speaker, text }) => (speaker ? `${speaker}: ${text}` : text));
    const vectors = await this.embed(embedder, payer, texts, signal).catch(async (error) => {
      if (!isRefusal(error)) throw error;
      // One text that the endpoint will not take must not hold up the rest. If it takes none at all, this throws.
      await this.embed(embedder, payer, ["a"], signal);
      const each = texts.map((text) =>
        this.embed(embedder, payer, [text], signal).then(
          ([vector]) => vector,
          (own) => (isRefusal(own) ? undefined : Promise.reject(own)),
        ),
      );
      return Promise.all(each);
    });
    await this.deps.vectors.put(
      await this.modelOf(embedder),
      memories.map((memory, index) => ({ memory, vector: vectors[index] ?? null })),
    );
  }

  private isCoolingDown(embedder: Embedder): boolean {
    return (this.coolingUntil.get(embedder) ?? -Infinity) > this.deps.clock.elapsedMs();
  }

  private startCooldown(embedder: Embedder, error: unknown): void {
    if (!hasCode(error, "UNAVAILABLE")) this.coolingUntil.set(embedder, this.deps.clock.elapsedMs() + COOLDOWN_MS);
    // An endpoint's error message may quote a memory, so only its status is logged.
    const { status } = asObject(error);
    const fields = status ? { cause: `HTTP ${status}` } : { err: error };
    this.deps.logger.warn(fields, "The embedder has failed. Memories are searched by their words alone for now");
  }
}
