import type { ErrorCode } from "../../domain/core/errors.ts";
import type { ReadModels } from "../../projections/engine/read-models.ts";
import type { ReadModelStore } from "../../projections/engine/store.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import type { Limits } from "../../runtime/core/limits.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import type { Keyring } from "../../runtime/log/keyring.ts";
import type { Log } from "../../runtime/log/log.ts";
import type { Dispatcher } from "../../runtime/task/dispatcher.ts";
import type { TaskRepository } from "../../runtime/task/repository.ts";
import type { Deployment } from "../../runtime/tools/deployment.ts";
import type { Principal } from "./auth.ts";

/**
 * The services that resolvers use. They hold only what the caller may see. Each feature adds those of its own resolvers
 * by declaration merging.
 */
export interface Services {
  log: Log;
  keyring: Keyring;
  tasks: TaskRepository;
  dispatcher: Dispatcher;
  readModels: ReadModels;
  deployment: () => Deployment;

  /** Called for each command that is refused, and for each read that is forbidden. */
  onRefusal?(
    principal: Principal,
    refusal: { field: string; code: ErrorCode; target: string | null; tenant: string | undefined },
  ): Promise<void>;
  limits: Limits;
  logger: Logger;
  clock: Clock;
}

/** What concerns all tenants at once. Only a token without a tenant is given it. Features add to it in the same way. */
export interface WholeLog {
  readModels: Pick<ReadModelStore, "status" | "rebuild" | "compareWithLog">;
}
