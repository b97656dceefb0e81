import { LRUCache } from "lru-cache";
import { hasCode } from "../../domain/errors.ts";
import type { Scored } from "../../domain/memory/ranking.ts";
import { cutToBytes } from "../../domain/text.ts";
import { withDeadline } from "../async/deadline.ts";
import type { Job } from "../cluster/scheduler.ts";
import type { Deployment } from "../deployment.ts";
import type { Logger } from "../logger.ts";
import type { Embedder, MemoryFilter, MemoryIndex, VectorStore } from "./ports.ts";
import type { MemoryStore } from "./store.ts";

interface EmbeddingParts {
  store: MemoryStore;
  index: MemoryIndex;
  vectors: VectorStore;
  deployment: () => Deployment;
  logger: Logger;
}

const EMBEDDED_AT_ONCE = 64;
const EMBEDDED_MAX_BYTES = 8000;
const QUERY_MS = 5000;
const BATCH_MS = 60_000;
const REST_MS = 15_000;

/** Vectors are a cache beside the log: a rebuild leaves them alone, and search by words never needs them. */
export class Embeddings {
  /** By the embedder's name, the model that its last answer showed. */
  private readonly models = new Map<string, string>();
  private readonly resting = new LRUCache<Embedder, true>({ max: 4, ttl: REST_MS });

  constructor(private readonly parts: EmbeddingParts) {}

  /** Empty when there is no embedder, or it fails. */
  async nearest(text: string, filter: MemoryFilter, limit: number): Promise<Scored[]> {
    const { deployment, vectors } = this.parts;
    const { embedder } = deployment().memory;
    if (!embedder || this.resting.has(embedder)) return [];
    try {
      return await withDeadline(QUERY_MS, undefined, async (signal) => {
        const [vector = []] = await this.embed(embedder, [text], signal);
        const model = await this.modelOf(embedder);
        await this.fill(embedder, (await vectors.missing(model, filter, EMBEDDED_AT_ONCE)).ids, signal);
        return vectors.nearest(model, vector, filter, limit);
      });
    } catch (error) {
      this.rest(embedder, error);
      return [];
    }
  }

  job(): Job {
    const { deployment, vectors } = this.parts;
    let progress = { model: "", after: "", settled: false };
    const catchUp = async (embedder: Embedder, stopping: AbortSignal) => {
      while (!stopping.aborted && deployment().memory.embedder === embedder) {
        const model = await this.modelOf(embedder);
        if (model !== progress.model) progress = { model, after: "", settled: false };
        const { ids, reached } = await vectors.missing(model, progress, EMBEDDED_AT_ONCE);
        await withDeadline(BATCH_MS, stopping, (signal) => this.fill(embedder, ids, signal));
        if (reached === progress.after) break;
        progress.after = reached;
      }
      if (progress.settled || progress.after === "" || stopping.aborted || deployment().memory.embedder !== embedder)
        return;
      await vectors.settle(progress.model);
      progress.settled = true;
    };
    return {
      name: "embed memories",
      run: async (stopping) => {
        const { embedder } = deployment().memory;
        if (embedder && !this.resting.has(embedder))
          await catchUp(embedder, stopping).catch((error) => stopping.aborted || this.rest(embedder, error));
      },
    };
  }

  private async modelOf({ name }: Embedder): Promise<string> {
    return this.models.get(name) ?? (await this.parts.vectors.modelOf(name)) ?? name;
  }

  private async embed(embedder: Embedder, texts: string[], signal: AbortSignal): Promise<number[][]> {
    const vectors = await embedder.embed(
      texts.map((text) => cutToBytes(text, EMBEDDED_MAX_BYTES).toWellFormed()),
      signal,
    );
    const length = vectors[0]?.length;
    if (
      !length ||
      vectors.length !== texts.length ||
      vectors.some((vector) => vector.length !== length || !vector.every(Number.isFinite))
    ) {
      throw new Error("It did not give one vector of numbers for each text.");
    }
    this.models.set(embedder.name, `${embedder.name}_${length}`);
    return vectors;
  }

  private async fill(embedder: Embedder, ids: string[], signal: AbortSignal): Promise<void> {
    const memories = await this.parts.store.findAll(ids);
    if (memories.length === 0) return;
    const texts = memories.map(({ speaker, text }) => (speaker ? `${speaker}: ${text}` : text));
    const isRefusal = (error: unknown) => [400, 413, 422].includes(Object(error).status);
    const vectors = await this.embed(embedder, texts, signal).catch(async (error) => {
      if (!isRefusal(error)) throw error;
      // One text that the endpoint will not take must not hold up the rest. If it takes none at all, this throws.
      await this.embed(embedder, ["a"], signal);
      const each = texts.map((text) =>
        this.embed(embedder, [text], signal).then(
          ([vector]) => vector,
          (own) => (isRefusal(own) ? undefined : Promise.reject(own)),
        ),
      );
      return Promise.all(each);
    });
    await this.parts.vectors.put(
      await this.modelOf(embedder),
      memories.map((memory, index) => ({ memory, vector: vectors[index] ?? null })),
    );
  }

  private rest(embedder: Embedder, error: unknown): void {
    if (!hasCode(error, "UNAVAILABLE")) this.resting.set(embedder, true);
    // An endpoint's own words may quote the text.
    const fields = Object(error).status ? { cause: `HTTP ${Object(error).status}` } : { err: error };
    this.parts.logger.warn(fields, "The embedder has failed. Memories are searched by their words alone for now");
  }
}
