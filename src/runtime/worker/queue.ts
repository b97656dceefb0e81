import type { Instant } from "../../domain/core/time.ts";

export interface DueTask {
  taskId: string;
  /** The worker that holds the task by the log, and is gone or is the one asking. */
  owner: string | null;
  /** The last that the queue knows of. */
  revision: number;
  urgent: boolean;
}

interface QueueRequest {
  worker: string;
  limit: number;
  /** How many more may be taken if they are urgent. */
  urgentLimit: number;
  /** Whether the longest wait comes first, whatever its lane. */
  byAge: boolean;
  now: Instant;
  exceptTasks: string[];
  exceptVersions: string[];
}

export interface WorkQueue {
  /** Due tasks, most urgent first, set aside for this worker for a moment. Only `TaskClaimed` makes one its own. */
  take(request: QueueRequest): Promise<DueTask[]>;
}
