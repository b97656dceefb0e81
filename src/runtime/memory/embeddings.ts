import { LRUCache } from "lru-cache";
import { hasCode } from "../../domain/core/errors.ts";
import { asObject } from "../../domain/core/json.ts";
import { cutToBytes } from "../../domain/core/text.ts";
import type { Scored } from "../../domain/memory/ranking.ts";
import { agentOwner, type Memory, spaceOwner } from "../../domain/memory/slot.ts";
import type { Job } from "../cluster/scheduler.ts";
import { expiringAfter } from "../core/clock.ts";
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

const isRefusal = (error: unknown) => [400, 413, 422].some((status) => status === asObject(error).status);

/** An agent pays for its own memories. A space's are paid for by the first agent that may write to it, or else read it. */
function payerOf({ memory }: Deployment, owner: string): string {
  if (owner.startsWith(agentOwner(""))) return owner.slice(agentOwner("").length);
  const space = memory.spaces.get(owner.slice(spaceOwner("").length));
  return space?.write[0] ?? space?.read[0] ?? owner;
}

/** Vectors are a cache beside the log: a rebuild leaves them alone, and search by words never needs them. */
export class Embeddings {
  /** By the embedder's name, the model that its last answer showed. */
  private readonly models = new Map<string, string>();
  private readonly coolingDown = new LRUCache<Embedder, true>({
    max: 4,
    ...expiringAfter(this.deps.clock, COOLDOWN_MS),
  });

  private readonly bills: EmbeddingBills;

  constructor(private readonly deps: EmbeddingDeps) {
    this.bills = new EmbeddingBills(deps);
  }

  /**
   * Searches by vector. The result is empty if there is no embedder, it fails, or a spend cap is reached. `matches` are
   * the keyword results, which are embedded first so that none loses its place for lack of a vector.
   */
  async nearest(text: string, filter: MemoryFilter, limit: number, matches: readonly Scored[]): Promise<Scored[]> {
    const { deployment, vectors, spend } = this.deps;
    const { embedder } = deployment().memory;
    if (!embedder || this.coolingDown.has(embedder)) return [];
    try {
      const agent = payerOf(deployment(), filter.owners[0] ?? "");
      if (await spend.reached(agent)) return [];
      return await withDeadline(this.deps.clock, QUERY_MS, undefined, async (signal) => {
        const [vector = []] = await this.embed(embedder, agent, [text], signal);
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
    /** `skipped` holds the cursor to go back to for each agent whose spend cap held its memories back. */
    const startOn = (model: string) => ({ model, after: "", settled: false, skipped: new Map<string, string>() });
    let progress = startOn("");
    const catchUp = async (embedder: Embedder, stopping: AbortSignal) => {
      const goesOn = () => !stopping.aborted && deployment().memory.embedder === embedder;
      for (const [agent, cursor] of progress.skipped) {
        if (await spend.reached(agent)) continue;
        progress.skipped.delete(agent);
        if (cursor < progress.after) progress.after = cursor;
      }
      while (goesOn()) {
        const model = await this.modelOf(embedder);
        if (model !== progress.model) progress = startOn(model);
        const { ids, reached } = await vectors.missing(model, progress, EMBEDDED_AT_ONCE);
        for (const agent of await this.fill(embedder, ids, stopping))
          if (!progress.skipped.has(agent)) progress.skipped.set(agent, progress.after);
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
        if (embedder && !this.coolingDown.has(embedder))
          await catchUp(embedder, stopping).catch((error) => stopping.aborted || this.startCooldown(embedder, error));
      },
    };
  }

  private async modelOf({ name }: Embedder): Promise<string> {
    return this.models.get(name) ?? (await this.deps.vectors.modelOf(name)) ?? name;
  }

  private async embed(embedder: Embedder, agent: string, texts: string[], signal: AbortSignal): Promise<number[][]> {
    const inputs = texts.map((text) => cutToBytes(text, EMBEDDED_MAX_BYTES).toWellFormed());
    const vectors = await this.bills.embed(embedder, agent, inputs, signal);
    const length = vectors[0]?.length;
    const isValid = (vector: number[]) => vector.length === length && vector.every(Number.isFinite);
    if (!length || vectors.length !== texts.length || !vectors.every(isValid))
      throw new Error("It did not give one vector of numbers for each text.");
    this.models.set(embedder.name, `${embedder.name}_${length}`);
    return vectors;
  }

  /** Embeds these memories, and returns the agents whose memories were skipped because of a spend cap. */
  private async fill(embedder: Embedder, ids: string[], signal: AbortSignal): Promise<string[]> {
    const { store, deployment, spend } = this.deps;
    const memories = await store.findAll(ids);
    const payers = memories.map(({ owner }) => payerOf(deployment(), owner));
    const capped: string[] = [];
    for (const agent of new Set(payers)) {
      const own = memories.filter((_, index) => payers[index] === agent);
      if (await spend.reached(agent)) capped.push(agent);
      else await this.fillFor(embedder, agent, own, signal);
    }
    return capped;
  }

  private async fillFor(embedder: Embedder, agent: string, memories: Memory[], signal: AbortSignal): Promise<void> {
    const texts = memories.map(({ speaker, text }) => (speaker ? `${speaker}: ${text}` : text));
    const vectors = await this.embed(embedder, agent, texts, signal).catch(async (error) => {
      if (!isRefusal(error)) throw error;
      // One text that the endpoint will not take must not hold up the rest. If it takes none at all, this throws.
      await this.embed(embedder, agent, ["a"], signal);
      const each = texts.map((text) =>
        this.embed(embedder, agent, [text], signal).then(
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

  private startCooldown(embedder: Embedder, error: unknown): void {
    if (!hasCode(error, "UNAVAILABLE")) this.coolingDown.set(embedder, true);
    // An endpoint's error message may quote a memory, so only its status is logged.
    const { status } = asObject(error);
    const fields = status ? { cause: `HTTP ${status}` } : { err: error };
    this.deps.logger.warn(fields, "The embedder has failed. Memories are searched by their words alone for now");
  }
}
