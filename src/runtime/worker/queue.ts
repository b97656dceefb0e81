import type { Instant } from "../../domain/core/time.ts";
import type { Deltas } from "../agent/deltas.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { ModelSlots } from "../cluster/ports.ts";
import type { Limits } from "../core/limits.ts";
import type { Logger } from "../core/logger.ts";
import type { FollowUps } from "../follow-ups/follow-ups.ts";
import type { Feed } from "../log/feed.ts";
import type { Keyring } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import type { Memories } from "../memory/memories.ts";
import type { SpendGuard } from "../spend/guard.ts";
import type { Deployment } from "../task/deployment.ts";
import type { Dispatcher } from "../task/dispatcher.ts";
import type { TaskReader } from "../task/reader.ts";
import type { TaskRepository } from "../task/repository.ts";
import type { ToolExecutor } from "../tools/executor.ts";
import type { Folders } from "../workspaces/ports.ts";
import type { Tracer } from "./tracer.ts";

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

export interface WorkerDeps {
  /** Unique to this run of the process. */
  id: string;
  concurrency: number;
  queue: WorkQueue;
  log: Log;
  feed: Feed;
  tasks: TaskRepository;
  versions: AgentVersions;
  reader: TaskReader;
  folders: Folders;
  deployment: () => Deployment;
  executor: ToolExecutor;
  slots: ModelSlots;
  spend: SpendGuard;
  followUps: FollowUps;
  memories: Memories;
  keyring: Keyring;
  tracer: Tracer;
  deltas: Deltas;
  limits: Limits;
  logger: Logger;
  now: () => Instant;
}

export interface RunParts extends WorkerDeps {
  dispatcher: Dispatcher;
}
