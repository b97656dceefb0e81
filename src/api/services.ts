import type { Instant } from "../domain/time.ts";
import type { ReadModels } from "../projections/read-models.ts";
import type { AgentVersions } from "../runtime/agent/versions.ts";
import type { Deployment } from "../runtime/deployment.ts";
import type { Ledger } from "../runtime/ledger/ledger.ts";
import type { Limits } from "../runtime/limits.ts";
import type { EventLog } from "../runtime/log/event-log.ts";
import type { Keyring } from "../runtime/log/keyring.ts";
import type { Logger } from "../runtime/logger.ts";
import type { Consolidator } from "../runtime/memory/consolidation.ts";
import type { Memories } from "../runtime/memory/memories.ts";
import type { Notifier } from "../runtime/notification/notifier.ts";
import type { SpendGuard } from "../runtime/spend/guard.ts";
import type { TaskCommands } from "../runtime/task/commands.ts";
import type { Deltas } from "../runtime/task/deltas.ts";
import type { TaskFollower } from "../runtime/task/follower.ts";
import type { TaskReader } from "../runtime/task/reader.ts";
import type { TriggerCommands } from "../runtime/trigger/commands.ts";
import type { TaskFiles } from "../runtime/workspace/snapshots.ts";
import type { Authenticator } from "./auth.ts";

/** What the API is a face of. */
export interface Services {
  commands: TaskCommands;
  reader: TaskReader;
  files: TaskFiles;
  follower: TaskFollower;
  deltas: Deltas;
  readModels: ReadModels;
  triggers: TriggerCommands;
  ledger: Ledger;
  memories: Memories;
  consolidator: Consolidator;
  notifier: Notifier;
  spend: SpendGuard;
  log: EventLog;
  keyring: Keyring;
  versions: AgentVersions;
  deployment: () => Deployment;
  authenticator: Authenticator;
  limits: Limits;
  logger: Logger;
  now: () => Instant;
}
