import { asReviewer, isReviewer } from "../../domain/agent/answers.ts";
import { type AgentDefinition, versionOf } from "../../domain/agent/definition.ts";
import { memoize } from "../../domain/core/memoize.ts";
import type { RegisteredAgent } from "../../domain/delegation/commands.ts";
import { requireUpgradable, upgradeTask } from "../../domain/deploys/upgrade.ts";
import { isHelper, payingAgent } from "../../domain/task/helpers.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { requireToolsKnown } from "../agent/awaited-tools.ts";
import { agentProblem, requireAgent } from "../agent/deployment.ts";
import type { StarterDeps } from "../agent/starter.ts";
import type { Caller } from "../task/caller.ts";
import { TaskCommands } from "../task/commands.ts";
import type { Deployment } from "../tools/deployment.ts";

type Versioned = Pick<Task, "agent" | "priority">;

export interface UpgradeOptions {
  /** The stage in which a task goes on, if the deployed version lacks its own. */
  stage?: string | undefined;
  /** False where a refusal is stored apart from the task, since a migration's error may quote the task's text. */
  quotesErrors?: boolean;
}

const withVersion = memoize(
  (definition: AgentDefinition): RegisteredAgent => ({ definition, version: versionOf(definition) }),
);

/** The version that the task would get if it began now: for its priority, and as a reviewer or helper if it is one. */
export function deployedVersion(
  deployment: Deployment,
  { agent, priority }: Versioned,
  own: AgentDefinition,
): RegisteredAgent | undefined {
  if (isHelper(agent)) {
    const helper = deployment.code.get(payingAgent(agent))?.memory?.helper;
    return helper && withVersion(helper);
  }
  if (!deployment.agents.has(agent)) return undefined;
  const deployed = requireAgent(deployment, agent, priority);
  return withVersion(isReviewer(own) && !isReviewer(deployed) ? asReviewer(deployed) : deployed);
}

/** A version that still awaits an MCP server's tools may well turn out to be the task's own. */
export function isOtherVersion(
  deployed: RegisteredAgent | undefined,
  { agentVersion }: Pick<Task, "agentVersion">,
): boolean {
  return deployed !== undefined && deployed.version !== agentVersion && !deployed.definition.awaitedTools;
}

/** The command that moves a task of the version `own` to that deployment's. Making and deciding it stores nothing. */
export function upgradeTo(deployment: Deployment, own: AgentDefinition, options: UpgradeOptions = {}): Command {
  const { stage, quotesErrors = true } = options;
  return (task, moment) => {
    requireUpgradable(task);
    const to = deployedVersion(deployment, task, own);
    if (!to) throw agentProblem(deployment, task.agent);
    requireToolsKnown(to.definition, deployment);
    const code = deployment.code.get(task.agent);
    const migrate = (fields: Task["fields"]) => {
      try {
        return code?.migrate(fields, own.state?.version ?? 1).fields ?? fields;
      } catch (error) {
        throw quotesErrors ? error : new Error("upgrade this task by itself to see the error");
      }
    };
    return upgradeTask({ from: own, to, stage, migrate })(task, moment);
  };
}

/** Moves tasks to the deployed version of their agent. */
export class Upgrades extends TaskCommands<
  Pick<StarterDeps, "log" | "dispatcher" | "reader" | "versions" | "deployment">
> {
  upgrade(caller: Caller, id: string, options?: UpgradeOptions): Promise<Task> {
    return this.execute(caller, id, (task) => this.prepare(task, options));
  }

  /** The command for a dry run. Its events must not be stored, since the version that they name may not be in the log. */
  async commandFor(task: Task, options?: UpgradeOptions): Promise<Command> {
    return upgradeTo(this.deps.deployment(), await this.deps.versions.get(task.agentVersion), options);
  }

  /** Like `commandFor`, but it logs the deployed version first, so that the command's events can be stored. */
  async prepare(task: Task, options?: UpgradeOptions): Promise<Command> {
    const { versions } = this.deps;
    const [own, deployment] = [await versions.get(task.agentVersion), this.deps.deployment()];
    const to = deployedVersion(deployment, task, own);
    if (to) await versions.register(to.definition);
    return upgradeTo(deployment, own, options);
  }
}
