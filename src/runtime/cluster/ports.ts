import type { Json } from "../../domain/core/json.ts";

/** What a process does. Any number of processes may have each. */
export const PROCESS_ROLES = ["api", "worker", "projector", "scheduler"] as const;
export type ProcessRole = (typeof PROCESS_ROLES)[number];

/** Carries hints among all processes, this one included. A hint can be lost, so only speed may depend on it. */
export interface Bus {
  /** A payload has at most 7,000 bytes of JSON. */
  publish(topic: string, payload?: Json): void;
  on(topic: string, listener: (payload: Json) => void): () => void;
}

/** One leader for a role among the live processes. A deposed leader may not know it yet, so its writes are fenced too. */
export interface Election {
  /** Makes this process the leader if no live process is, and says whether it is the leader now. */
  contest(role: ProcessRole): Promise<boolean>;
  resign(role: ProcessRole): Promise<void>;
}

/** A live process that is ready to project those groups, and asks for that many partitions. */
export interface Candidate {
  process: string;
  groups: readonly string[];
  partitions: number;
}

export interface Candidates {
  /** Records this process's candidacy, and gives them all, oldest first. */
  stand(own: Candidate): Promise<Candidate[]>;
}

/** For a limit that spans streams, which no expected revision can guard. */
export interface Locks {
  /** Runs the work while no other process holds that key. Work of this process can share the hold. */
  hold<T>(key: string, work: () => Promise<T>): Promise<T>;
}

/** One pick in this many goes to whoever has waited longest, so that no priority starves. */
export const OLDEST_FIRST_EVERY = 8;
