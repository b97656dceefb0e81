import { Arg, Ctx, FieldResolver, ID, type Maybe, Mutation, Resolver, Root } from "type-graphql";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { stageChoices } from "../../domain/deploys/upgrade.ts";
import { summarize, type TaskSummary } from "../../domain/summary/task-summary.ts";
import { trialOf } from "../../domain/task/trial.ts";
import { deployedVersion, isOtherVersion, type Upgrades } from "../../runtime/deploys/upgrades.ts";
import type { Context } from "../core/context.ts";
import { NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { TaskType } from "../tasks/types.ts";

declare module "../core/services.ts" {
  interface Services {
    upgrades: Upgrades;
  }
}

/** The deployed version of an outdated task's agent. */
async function otherVersion(task: TaskSummary, { services }: Context): Promise<AgentDefinition | undefined> {
  // Only an open task that really runs needs everything.
  if (task.needs !== "everything" || task.workflow) return undefined;
  const deployed = deployedVersion(services.deployment(), task, await services.versions.get(task.agentVersion));
  return isOtherVersion(deployed, task) ? deployed?.definition : undefined;
}

@Resolver(() => TaskType)
export class UpgradeResolver {
  @Needs("steer")
  @Mutation(() => TaskType, {
    description:
      "Moves an open task to the deployed version of its agent, from its next step on. A task that paused itself over its model or config is resumed. `stage` is where it goes on, if that version lacks its own stage.",
  })
  async upgradeTask(
    @Arg("taskId", () => ID) taskId: string,
    @NullableArg("stage", () => String) stage: Maybe<string>,
    @Ctx() { services, principal }: Context,
  ) {
    return summarize(await services.upgrades.upgrade(principal, taskId, { stage: stage ?? undefined }));
  }

  @Needs("inspect")
  @FieldResolver(() => Boolean, {
    description:
      "Whether the task is open and another version of its agent is deployed. It is false for workflows, dry runs and observed tasks, which are never upgraded.",
  })
  async outdated(@Root() task: TaskSummary, @Ctx() context: Context) {
    return (await otherVersion(task, context)) !== undefined;
  }

  @Needs("inspect")
  @FieldResolver(() => [String], {
    description:
      "The stages of which `upgradeTask` needs one named. It is empty unless the deployed version lacks the task's own.",
  })
  async upgradeStages(@Root() summary: TaskSummary, @Ctx() context: Context) {
    const deployed = await otherVersion(summary, context);
    return deployed ? stageChoices(deployed, await context.stateOf(summary)) : [];
  }

  @Needs("inspect")
  @FieldResolver(() => String, {
    nullable: true,
    description:
      "Why `upgradeTask` would refuse this outdated task, such as that the deployed version lacks its stage.",
  })
  async upgradeRefusal(@Root() summary: TaskSummary, @Ctx() context: Context) {
    if (!(await otherVersion(summary, context))) return null;
    const { upgrades, clock } = context.services;
    const task = await context.stateOf(summary);
    const command = await upgrades.commandFor(task);
    return trialOf(command, task, { now: clock.now(), actor: context.principal.actor }).refusal;
  }
}
