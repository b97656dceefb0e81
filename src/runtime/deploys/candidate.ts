import type { AgentDefinition } from "../../domain/agent/definition.ts";
import type { Touches } from "../../domain/deploys/outline.ts";
import type { Task } from "../../domain/task/task.ts";
import type { AgentVersions } from "../agent/versions.ts";
import type { Limits } from "../core/limits.ts";
import type { Vault } from "../credentials/vault.ts";
import type { Log } from "../log/log.ts";
import type { TaskReader } from "../task/reader.ts";
import type { Deployment } from "../tools/deployment.ts";

/** What a plan reads tasks with. It appends nothing. */
export interface PlanDeps {
  log: Log;
  reader: TaskReader;
  versions: AgentVersions;
  limits: Limits;
  /** It only looks whether a credential is there. */
  vault: Pick<Vault, "has">;
}

/** An open task with its own version of its agent, and the deployment that is to come. */
export interface Candidate {
  task: Task;
  own: AgentDefinition;
  next: Deployment;
  touches: Touches;
}
