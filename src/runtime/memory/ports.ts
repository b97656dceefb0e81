import type { AgentDefinition, Price } from "../../domain/agent/definition.ts";
import type { UsageMeter } from "../../domain/agent/usage.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { MemoryKind } from "../../domain/memory/events.ts";
import type { Link } from "../../domain/memory/lineage.ts";
import type { Scored, SearchQuery } from "../../domain/memory/ranking.ts";
import type { Memory } from "../../domain/memory/slot.ts";

/** Whose memories are looked at. */
export interface MemoryReader {
  owners: readonly string[];
  subjectRef: string | null;
}

export interface MemoryFilter extends MemoryReader {
  /** The moment whose beliefs are wanted. */
  at: Instant;
  /** Whether those that have been superseded, archived or have expired count too. */
  history?: boolean;
  kinds?: readonly MemoryKind[];
  entity?: string;
  minImportance?: number;
  /** On when it occurred. */
  since?: Instant;
  until?: Instant;
}

export interface ConsolidationScope {
  owner: string;
  now: Instant;
  /** When the last consolidation began. */
  since: Instant;
  oldBefore: Instant;
}

/** One that is superseded, archived or forgotten. */
export type EndedMemory = Pick<Memory, "id" | "status" | "kind" | "subjectRef" | "endedAt">;

/** The read model of memories. It gives ids, and the streams have the last word on them. */
export interface MemoryIndex {
  reachHead(): Promise<void>;
  /** As `reachHead`, for the links too. */
  reachLinks(): Promise<void>;
  search(query: SearchQuery, filter: MemoryFilter, limit: number): Promise<Scored[]>;
  /** The most important first, then the newest. */
  mostImportant(filter: MemoryFilter, limit: number): Promise<string[]>;
  /** Whether all of these pass the filter. */
  allPass(ids: readonly string[], filter: MemoryFilter): Promise<boolean>;
  ended(ids: readonly string[]): Promise<EndedMemory[]>;
  /** In the order that they were stored. */
  unforgotten(ids: readonly string[]): Promise<string[]>;
  /** Those of `ids` that differ from one of the originals only in case, spacing and punctuation. */
  copiesAmong(ids: readonly string[], originals: readonly string[]): Promise<string[]>;
  /** The subject's episodes, stored from that moment on, of tasks that have been set aside as damaged. */
  leftByDamaged(subjectRef: string | null, since: Instant): Promise<string[]>;
  /** Of the tasks that were shown a memory, only those of that subject. */
  linksFrom(nodes: readonly string[], subjectRef: string | null): Promise<Link[]>;
  /** All that `linksBehind` needs for these nodes. */
  linksLeadingTo(nodes: readonly string[]): Promise<Link[]>;
  /** How many of a subject's are not forgotten. */
  countAbout(subjectRef: string): Promise<number>;
  /** Keys of forgotten memories that are still there. */
  lingeringKeys(): Promise<string[]>;
  expired(scope: ConsolidationScope): Promise<string[]>;
  /** Groups that say the same, oldest first. */
  duplicates(scope: ConsolidationScope): Promise<string[][]>;
  wellUsed(scope: ConsolidationScope): Promise<string[]>;
  /** Episodes in groups of one subject, oldest first. */
  unstudied(scope: ConsolidationScope): Promise<string[][]>;
  unused(scope: ConsolidationScope): Promise<string[][]>;
}

export interface Embedder {
  /** Another name means other vectors. */
  name: string;
  model: string;
  price: Price | null;
  embed(texts: string[], signal: AbortSignal, meter?: UsageMeter): Promise<number[][]>;
}

/** `model` is an embedder's name with the length of its vectors. A vector goes with its memory's key. */
export interface VectorStore {
  /** The one that was last used under that name. */
  modelOf(embedder: string): Promise<string | undefined>;
  /** Memories that have no vector: the next after that place, some of these, or the newest of a reader's. */
  missing(
    model: string,
    where: { after: string } | { ids: string[] } | MemoryReader,
    limit: number,
  ): Promise<{ ids: string[]; reached: string }>;
  put(model: string, vectors: { memory: Memory; vector: number[] | null }[]): Promise<void>;
  nearest(model: string, vector: number[], filter: MemoryFilter, limit: number): Promise<Scored[]>;
  /** Once every memory has one under this model. */
  settle(model: string): Promise<void>;
}

export interface MemorySettings {
  embedder: Embedder | undefined;
  spaces: ReadonlyMap<string, { read: readonly string[]; write: readonly string[] }>;
  timeZone: string;
}

/** The parts of an agent's memory that follow the config, and not the task's version. */
export interface AgentMemory {
  /** Where it writes unless it names a space. */
  owner: string;
  helper: AgentDefinition;
  consolidation: { cron: string; archiveAfterMs: number; withModel: boolean } | undefined;
}

declare module "../tools/deployment.ts" {
  interface Deployment {
    memory: MemorySettings;
  }
}
declare module "../agent/deployment.ts" {
  interface AgentCode {
    memory?: AgentMemory;
  }
}
