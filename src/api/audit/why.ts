import { Arg, Ctx, FieldResolver, ID, ObjectType, Query, Resolver, Root } from "type-graphql";
import { summarize } from "../../domain/summary/task-summary.ts";
import { type Chain, chainBehind } from "../../runtime/audit/why.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import type { Context } from "../core/context.ts";
import { NonNull } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { EventType } from "../events/types.ts";
import { ToolCallType } from "../tasks/call-types.ts";

@ObjectType("Why", { description: "The chain of causes behind a tool call." })
export class WhyType {
  @NonNull(() => ToolCallType, "The call, with its approvals and its result.") call!: TaskCall;
}

@Resolver(() => WhyType)
export class WhyResolver {
  @Needs("inspect")
  @Query(() => WhyType, { description: "Explains why a tool call was made, and who allowed it." })
  why(@Arg("toolCallId", () => ID) id: string, @Ctx() { services }: Context) {
    return chainBehind(services.reader, services.log, id);
  }

  @FieldResolver(() => [EventType], {
    description:
      "The events from the person's or trigger's request, through each delegation, to the start of the call's task.",
  })
  causes(@Root() { causes }: Chain, @Ctx() { services }: Context) {
    return Promise.all(causes.map((ref) => services.log.storedAt(ref)));
  }

  @FieldResolver(() => String, { description: "The version of the agent that asked for the call." })
  agentVersion(@Root() { agentVersion }: Chain) {
    return agentVersion;
  }

  @FieldResolver(() => JsonScalar, {
    description: "The agent's instructions, models, tools and rules in that version.",
  })
  definition(@Root() { agentVersion }: Chain, @Ctx() { services }: Context) {
    return services.versions.get(agentVersion);
  }

  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "The exact request that the model answered. It is null once erased.",
  })
  request(@Root() { task, request }: Chain, @Ctx() { services }: Context) {
    return request === null ? null : services.reader.modelRequest(summarize(task), request);
  }

  @FieldResolver(() => EventType, {
    description: "The event that asked for the call. Outside a workflow, it is the model's reply.",
  })
  reply(@Root() { task, reply }: Chain, @Ctx() { services }: Context) {
    return services.log.ofTask(task.id, reply);
  }

  @FieldResolver(() => [EventType], {
    description: "What then happened to the call: the rule's verdict, each decision, each attempt and the outcome.",
  })
  events(@Root() { task, own }: Chain, @Ctx() { services }: Context) {
    return Promise.all(own.map((revision) => services.log.ofTask(task.id, revision)));
  }
}
