import { Ctx, Field, Float, Int, Mutation, ObjectType, Query, Resolver } from "type-graphql";
import { versionOf } from "../../domain/agent/definition.ts";
import { hasPermission, PERMISSIONS } from "../../domain/core/access.ts";
import { personOf } from "../../domain/core/actor.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";

@ObjectType("Agent", { description: "An agent as the config defines it now." })
class AgentType {
  @Field(() => String, { description: "Pass it to `startTask`." })
  name!: string;

  @Field(() => String, { description: "The digest of its definition, which new tasks get as `agentVersion`." })
  version!: string;

  @Field(() => [String], { description: "The names of its tools." })
  tools!: string[];
}

@ObjectType("ReadModel", { description: "A table that is a fold of the log." })
class ReadModelType {
  @Field(() => String, { description: "Such as `tasks`." })
  name!: string;

  @Field(() => Boolean, { description: "Whether it has reached the end of the log." })
  caughtUp!: boolean;

  @Field(() => Float, { description: "The age of the oldest event that it has not taken in." })
  lagSeconds!: number;

  @Field(() => String, { nullable: true, description: "Why it has stopped, if it has." })
  problem!: string | null;
}

@ObjectType("Rebuild", { description: "A finished rebuild." })
class RebuildType {
  @Field(() => Float, { description: "How many events it read." })
  events!: number;

  @Field(() => Float, { description: "How long it took." })
  seconds!: number;

  @Field(() => Int, { description: "How many damaged streams it left out." })
  damagedStreams!: number;
}

@ObjectType("Caller", { description: "Whom a token stands for." })
class CallerType {
  @Field(() => String, { description: "The name that is logged." }) actor!: string;
  @Field(() => [String], { description: "Its roles." }) roles!: string[];
  @Field(() => [String], {
    description: "Some of follow, inspect, converse, recall, steer, decide, audit and administer.",
  })
  permissions!: string[];
  @Field(() => [String], { description: "The agents that it may start tasks of." }) agents!: string[];
}

@Resolver()
export class AdminResolver {
  @Needs("follow")
  @Query(() => CallerType, { description: "Who is asking, and what they may do." })
  me(@Ctx() { principal: { actor, roles, agents }, services }: Context): CallerType {
    const startable = hasPermission(roles, "converse") ? (agents ?? [...services.deployment().agents.keys()]) : [];
    return {
      actor: personOf(actor),
      roles,
      permissions: PERMISSIONS.filter((each) => hasPermission(roles, each)),
      agents: startable,
    };
  }

  @Needs("inspect")
  @Query(() => [AgentType], { description: "The agents that tasks can be started for." })
  agents(@Ctx() { services }: Context): AgentType[] {
    return [...services.deployment().agents.values()].map((agent) => ({
      name: agent.name,
      version: versionOf(agent),
      tools: agent.tools.map(({ name }) => name),
    }));
  }

  @Needs("inspect")
  @Query(() => [ReadModelType], { description: "How the read models stand." })
  readModels(@Ctx() { services }: Context): Promise<ReadModelType[]> {
    return services.readModels.status(services.clock.now());
  }

  @Needs("administer")
  @Mutation(() => RebuildType, {
    description: "Builds the read models anew from the log, and swaps them in. Runs no tool.",
  })
  async rebuild(@Ctx() { services }: Context): Promise<RebuildType> {
    const began = services.clock.elapsedMs();
    const events = await services.readModels.rebuild();
    const seconds = (services.clock.elapsedMs() - began) / 1000;
    return { events, seconds, damagedStreams: await services.readModels.damaged.count() };
  }
}
