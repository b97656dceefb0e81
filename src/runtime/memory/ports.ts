import type { AgentDefinition } from "../../domain/agent/definition.ts";
import type { MemoryKind, MemoryScope } from "../../domain/memory/events.ts";
import type { Scored, SearchQuery } from "../../domain/memory/ranking.ts";
import type { Memory } from "../../domain/memory/slot.ts";
import type { Instant } from "../../domain/time.ts";

/** Whose memories are looked at. */
export interface Reader {
  owners: readonly string[];
  subjectRef: string | null;
}

export interface MemoryFilter extends Reader {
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

export interface Upkeep {
  owner: string;
  now: Instant;
  /** When the last consolidation began. */
  since: Instant;
  oldBefore: Instant;
}

/** The read model of memories. It gives ids, and the streams have the last word on them. */
export interface MemoryIndex {
  reachHead(): Promise<void>;
  search(query: SearchQuery, filter: MemoryFilter, limit: number): Promise<Scored[]>;
  /** The most important first, then the newest. */
  foremost(filter: MemoryFilter, limit: number): Promise<string[]>;
  /** Earlier versions of keyed memories, the latest first, each with the one that holds. */
  superseded(filter: MemoryFilter, limit: number): Promise<{ id: string; by: string }[]>;
  /** Episodes that tasks left, and that have any of these terms or come from that stream. */
  echoes(scope: MemoryScope, terms: string[], source: string | undefined): Promise<string[]>;
  /** Archived memories that say the same. */
  copiesOf(id: string): Promise<string[]>;
  /** Among those, or those that came from that stream. */
  anyForgotten(ids: string[], source: string): Promise<boolean>;
  /** Keys of forgotten memories that are still there. */
  lingeringKeys(): Promise<string[]>;
  expired(upkeep: Upkeep): Promise<string[]>;
  /** Groups that say the same, oldest first. */
  duplicates(upkeep: Upkeep): Promise<string[][]>;
  wellUsed(upkeep: Upkeep): Promise<string[]>;
  /** Episodes in groups of one subject, oldest first. */
  unstudied(upkeep: Upkeep): Promise<string[][]>;
  unused(upkeep: Upkeep): Promise<string[][]>;
}

export interface Embedder {
  /** Another name means other vectors. */
  name: string;
  embed(texts: string[], signal: AbortSignal): Promise<number[][]>;
}

/** `model` is an embedder's name with the length of its vectors. A vector goes with its memory's key. */
export interface VectorStore {
  /** The one that was last used under that name. */
  modelOf(embedder: string): Promise<string | undefined>;
  /** Memories that have no vector: the next after that place, or the newest of a reader's. */
  missing(model: string, where: { after: string } | Reader, limit: number): Promise<{ ids: string[]; reached: string }>;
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
