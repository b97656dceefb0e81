import type { Instant } from "../../domain/core/time.ts";

export interface DueTask {
  taskId: string;
  /** The worker that holds the task according to the log. It is either gone or the one that is asking. */
  owner: string | null;
  /** The task's last revision that the queue knows of. */
  revision: number;
  urgent: boolean;
}

export interface QueueRequest {
  worker: string;
  limit: number;
  /** How many more may be taken if they are urgent. */
  urgentLimit: number;
  /** Whether the task that has waited longest comes first, whatever its priority. */
  byAge: boolean;
  now: Instant;
  exceptTasks: string[];
  exceptVersions: string[];
  /** How many of that tenant's tasks all workers together may hold, if there is a limit. */
  concurrencyOf(tenantRef: string): Promise<number | undefined>;
}

export interface WorkQueue {
  /**
   * Reserves due tasks for this worker for a moment, most urgent first, and within a priority by turns among tenants.
   * Only `TaskClaimed` makes a task its own.
   */
  take(request: QueueRequest): Promise<DueTask[]>;
  /** A task that has skipped the queue counts as a turn of its tenant too. */
  noteTurn?(tenantRef: string | null): void;
}
