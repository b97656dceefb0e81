import { messageOf } from "../../domain/core/errors.ts";
import type { Clock } from "../core/clock.ts";
import { withDeadline } from "../core/deadline.ts";
import type { ProcessRole } from "./ports.ts";

export interface ReadModelStatus {
  name: string;
  caughtUp: boolean;
  /** The age of the oldest event that it has not taken in. */
  lagSeconds: number;
  problem: string | null;
}

export type QueueDepth = { due: number; held: number; later: number };

/** The health of a process and its stores. What could not be measured is empty. */
export interface Health {
  /** Why each store does not answer, or null. */
  stores: { postgres: string | null; log: string | null };
  queue: QueueDepth | undefined;
  readModels: ReadModelStatus[];
  /** How many are set aside. They are no reason to take traffic away, since everything else works. */
  damagedStreams: number | undefined;
  running: number;
  isLeader: Record<string, boolean>;
  /** Whether the process leads a part of each group of read models. */
  projects: Record<string, boolean>;
  /** Why the process should get no traffic. */
  problems: string[];
}

interface Probes {
  clock: Clock;
  id: string;
  members(): Promise<{ id: string; roles: readonly ProcessRole[] }[]>;
  head(): Promise<unknown>;
  queue(): Promise<QueueDepth>;
  readModels(): Promise<ReadModelStatus[]>;
  damagedStreams(): Promise<number>;
  local(): Pick<Health, "running" | "isLeader" | "projects"> & { stopping: boolean; writeProblem: string | null };
}

const PROBE_MS = 2000;
const LAG_MAX_SECONDS = 60;

/** Answers within the probes' deadline, also when a store has gone silent. */
export async function measureHealth(probes: Probes): Promise<Health> {
  const probe = <T>(work: () => Promise<T>): Promise<{ value?: T; failure: string | null }> =>
    withDeadline(probes.clock, PROBE_MS, undefined, work).then(
      (value) => ({ value, failure: null }),
      (error) => ({ failure: messageOf(error) }),
    );
  const [members, head, queue, models, damaged] = await Promise.all([
    probe(probes.members),
    probe(probes.head),
    probe(probes.queue),
    probe(probes.readModels),
    probe(probes.damagedStreams),
  ]);
  const { stopping, writeProblem, ...local } = probes.local();
  const readModels = models.value ?? [];
  const problems = [
    stopping && "The server is shutting down.",
    writeProblem,
    members.failure && "Postgres does not answer.",
    head.failure && "The log does not answer.",
    models.failure && !members.failure && !head.failure && "The read models cannot be checked.",
    members.value?.every(({ id }) => id !== probes.id) && "This process has lost its lease.",
    members.value?.every(({ roles }) => !roles.includes("projector")) && "No live process has the role projector.",
    ...readModels.map(({ name, problem, lagSeconds }) => {
      if (problem !== null) return `The read model "${name}" has stopped.`;
      return lagSeconds > LAG_MAX_SECONDS && `The read model "${name}" is ${Math.round(lagSeconds)} s behind the log.`;
    }),
  ].filter((problem) => typeof problem === "string");
  return {
    ...local,
    stores: { postgres: members.failure, log: head.failure },
    queue: queue.value,
    readModels,
    damagedStreams: damaged.value,
    problems,
  };
}
