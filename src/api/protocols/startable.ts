import "../../runtime/protocols/deployment.ts";
import { Ctx, FieldResolver, ObjectType, Resolver, Root } from "type-graphql";
import { CallerType } from "../admin/resolver.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { JsonScalar } from "../core/scalars.ts";

@ObjectType("Startable", { description: "What somebody who starts an agent or a workflow needs to know of it." })
class StartableType {
  @NonNull(() => String, "Its name, which `startTask` takes.") name!: string;
  @Nullable(() => String, "Its `description` in the config.") description!: string | undefined;
  @NonNull(() => Boolean, "Whether it is a workflow.") isWorkflow!: boolean;
  @Nullable(() => JsonScalar, "The JSON Schema of a workflow's input.") inputSchema!: unknown;
}

@Resolver(() => CallerType)
export class StartableFields {
  @FieldResolver(() => [StartableType], { description: "Describes each of `agents`." })
  startable(@Root() caller: CallerType, @Ctx() { services }: Context): StartableType[] {
    const { agents, descriptions } = services.deployment();
    return [...agents.values()]
      .filter(({ name }) => caller.agents.includes(name))
      .map(({ name, workflow }) => ({
        name,
        description: descriptions.get(name),
        isWorkflow: workflow !== undefined,
        inputSchema: workflow?.input,
      }));
  }
}
