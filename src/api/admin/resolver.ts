import { Ctx, Float, Int, Mutation, ObjectType, Query, Resolver } from "type-graphql";
import { versionOf } from "../../domain/agent/definition.ts";
import { hasPermission, PERMISSIONS } from "../../domain/core/access.ts";
import { personOf } from "../../domain/core/actor.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";

@ObjectType("Agent", { description: "An agent as the config defines it now." })
class AgentType {
  @NonNull(() => String, "The agent's name, which `startTask` takes.") name!: string;
  @NonNull(() => String, "The digest of its definition. New tasks record it as their `agentVersion`.") version!: string;
  @NonNull(() => [String], "The names of its tools.") tools!: string[];
  @NonNull(() => Boolean, "Whether it is a workflow.") isWorkflow!: boolean;
  @Nullable(() => JsonScalar, "The JSON Schema of a workflow's input.") inputSchema!: unknown;
}

@ObjectType("ReadModel", {
  description: "A table that is built from the log's events, and that serves lists and searches.",
})
class ReadModelType {
  @NonNull(() => String, "The table's name, such as `tasks`.") name!: string;
  @NonNull(() => Boolean, "Whether it has reached the end of the log.") caughtUp!: boolean;
  @NonNull(() => Float, "The age of the oldest event that it has not applied yet.") lagSeconds!: number;
  @Nullable(() => String, "Why it has stopped, if it has.") problem!: string | null;
}

@ObjectType("Rebuild", { description: "The result of rebuilding the read models." })
class RebuildType {
  @NonNull(() => Float, "How many events the rebuild read.") events!: number;
  @NonNull(() => Float, "How long the rebuild took.") seconds!: number;
  @NonNull(() => Int, "How many damaged streams the rebuild left out.") damagedStreams!: number;
}

@ObjectType("Caller", { description: "The identity and the rights that a token gives." })
export class CallerType {
  @NonNull(() => String, "The name under which the caller's commands are logged.") actor!: string;
  @Nullable(() => String, "The only tenant in which the roles hold. It is null for a token that has none.") tenant!:
    | string
    | null;
  @Nullable(() => String, "The subject whose data an end user has. It is null for every other role.") subject!:
    | string
    | null;
  @NonNull(() => [String], "The caller's roles.") roles!: string[];
  @NonNull(
    () => [String],
    "What the roles allow: some of follow, inspect, converse, recall, steer, decide, audit and administer.",
  )
  permissions!: string[];
  @NonNull(() => [String], "The agents for which the caller may start tasks.") agents!: string[];
  @NonNull(() => [String], "The agents whose tasks the caller may see.") visibleAgents!: string[];
}

@Resolver()
export class AdminResolver {
  @Needs("follow")
  @Query(() => CallerType, { description: "Says who the caller is, and what they may do." })
  me(@Ctx() { principal: { actor, roles, agents, tenant, subject }, services }: Context): CallerType {
    const visibleAgents = agents ?? [...services.deployment().agents.keys()];
    return {
      actor: personOf(actor),
      tenant: tenant ?? null,
      subject: subject ?? null,
      roles,
      permissions: PERMISSIONS.filter((each) => hasPermission(roles, each)),
      agents: hasPermission(roles, "converse") ? visibleAgents : [],
      visibleAgents,
    };
  }

  @Needs("inspect")
  @Query(() => [AgentType], { description: "Lists the agents for which tasks can be started." })
  agents(@Ctx() { services }: Context): AgentType[] {
    return [...services.deployment().agents.values()].map((agent) => ({
      name: agent.name,
      version: versionOf(agent),
      tools: [...agent.tools.map(({ name }) => name), ...(agent.accountTools ?? []).flatMap(({ names }) => names)],
      isWorkflow: agent.workflow !== undefined,
      inputSchema: agent.workflow?.input,
    }));
  }

  @Needs("inspect")
  @Query(() => [ReadModelType], { description: "Says how far each read model has caught up with the log." })
  readModels(@Ctx() { services, wholeLog }: Context): Promise<ReadModelType[]> {
    return wholeLog.readModels.status(services.clock.now());
  }

  @Needs("administer")
  @Mutation(() => RebuildType, {
    description: "Builds the read models again from the log, and swaps them in. It runs no tool.",
  })
  async rebuild(@Ctx() { wholeLog: { services, readModels } }: Context): Promise<RebuildType> {
    const began = services.clock.elapsedMs();
    const events = await readModels.rebuild();
    const seconds = (services.clock.elapsedMs() - began) / 1000;
    return { events, seconds, damagedStreams: await services.readModels.damaged.count() };
  }
}
