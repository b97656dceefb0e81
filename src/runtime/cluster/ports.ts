import type { Json } from "../../domain/core/json.ts";

/** What a process does. Any number of processes may have each. */
export const PROCESS_ROLES = ["api", "worker", "projector", "scheduler"] as const;
export type ProcessRole = (typeof PROCESS_ROLES)[number];

/** Hints among all processes, this one included. One can be lost, so nothing may rest on it but speed. */
export interface Bus {
  /** A payload has at most 7,000 bytes of JSON. */
  publish(topic: string, payload?: Json): void;
  on(topic: string, listener: (payload: Json) => void): () => void;
}

/** One leader for a role among the live processes. A deposed leader may not know it yet, so its writes are fenced too. */
export interface Election {
  /** Takes the lead if nobody alive has it, and says whether this process has it now. */
  contest(role: ProcessRole): Promise<boolean>;
  resign(role: ProcessRole): Promise<void>;
}

/** For a limit that spans streams, which no expected revision can guard. */
export interface Locks {
  /** Runs the work while no other process holds that key. Work of this process can share the hold. */
  hold<T>(key: string, work: () => Promise<T>): Promise<T>;
}

/** One turn in so many goes to whoever has waited longest, so that no lane starves. */
export const FAIR_TURN = 8;
