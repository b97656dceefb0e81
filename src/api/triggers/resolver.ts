import { Arg, Args, Ctx, FieldResolver, Int, type Maybe, Mutation, Query, Resolver, Root } from "type-graphql";
import { z } from "zod";
import { PerdureError } from "../../domain/core/errors.ts";
import { isJsonObject } from "../../domain/core/json.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import { streamIn } from "../../domain/log/tenant.ts";
import { pauseTrigger, resumeTrigger } from "../../domain/triggers/commands.ts";
import { nextTimes } from "../../domain/triggers/schedule.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { triggerStream } from "../../domain/triggers/streams.ts";
import { listTriggerHistory } from "../../projections/triggers/queries.ts";
import type { TriggerCommands } from "../../runtime/triggers/commands.ts";
import { indexConnection, ListArgs, logConnection, TwoWayArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NullableArg } from "../core/decorators.ts";
import { jsonArgument } from "../core/limits.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";
import type { Services } from "../core/services.ts";
import { TenantArg } from "../core/tenancy.ts";
import { CreateTriggerInput, definitionIn } from "./inputs.ts";
import { DeliveryType, TriggerConnection, TriggerEntryConnection, TriggerType } from "./types.ts";

declare module "../core/services.ts" {
  interface Services {
    triggers: TriggerCommands;
    listTriggers(): Promise<{ name: string; tenantRef: string | null }[]>;
  }
}

/** `services` are those of the trigger's own tenant, where its name is unique. */
type NamedTrigger = TriggerType & { state: Trigger; services: Services };

const NEXT_TIMES_MAX = 100;

function named(services: Services, name: string, state: Trigger): NamedTrigger {
  const { rules, goal, paused, problem } = state;
  return {
    ...rules,
    name,
    goal,
    paused,
    problem,
    everySeconds: rules.everyMs && rules.everyMs / 1000,
    state,
    services,
  };
}

/** The fields of an event's data that a trigger's history shows, if the event has them. */
const entrySchema = z
  .object({
    reason: z.string(),
    cause: z.string(),
    instant: z.number().nullable(),
    count: z.int(),
    task: z.string().nullable(),
  })
  .partial();

@Resolver(() => TriggerType)
export class TriggerResolver {
  @Needs("inspect")
  @Query(() => TriggerType, { nullable: true, description: "Reads one trigger from its stream." })
  async trigger(@Arg("name", () => String) name: string, @TenantArg() _tenant: Maybe<string>, @Ctx() context: Context) {
    const { services } = context.narrowed();
    const state = await services.triggers.find(name);
    return state && named(services, name, state);
  }

  @Needs("inspect")
  @Query(() => TriggerConnection, { description: "Lists the triggers in the order of their names." })
  async triggers(
    @Args(() => TwoWayArgs) page: TwoWayArgs,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const { listTriggers, readModels, log } = context.services;
    const listed = await listTriggers();
    // A trigger in the config is listed even if its stream is damaged.
    const aside = new Set((await readModels.damaged.names()).map(({ stream }) => stream));
    const found = await Promise.all(
      listed
        .filter(({ name, tenantRef }) => !aside.has(streamIn(tenantRef, triggerStream(name))))
        .map(({ name, tenantRef }) => log.unlessDamaged(() => this.trigger(name, null, context.narrowed(tenantRef)))),
    );
    return indexConnection(context, page, found.filter(Boolean));
  }

  @Needs("steer")
  @Mutation(() => TriggerType, {
    description:
      "Creates a schedule, or a trigger that follows other tasks. Webhooks, watchers and checks are set in the config.",
  })
  async createTrigger(@Arg("input", () => CreateTriggerInput) input: CreateTriggerInput, @Ctx() context: Context) {
    const { services, principal } = context.narrowed();
    const definition = definitionIn(input, services.limits);
    return named(
      services,
      input.name,
      await services.triggers.create(principal, input.name, definition, input.replace ?? false),
    );
  }

  @Needs("steer")
  @Mutation(() => TriggerType, { description: "Stops a trigger from firing. Deliveries are kept until it resumes." })
  async pauseTrigger(
    @Arg("name", () => String) name: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const { services, principal } = context.narrowed();
    return named(services, name, await services.triggers.change(principal, name, pauseTrigger));
  }

  @Needs("steer")
  @Mutation(() => TriggerType, {
    description: "Lets a trigger fire again. Runs that came due meanwhile are logged as missed.",
  })
  async resumeTrigger(
    @Arg("name", () => String) name: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const { services, principal } = context.narrowed();
    return named(services, name, await services.triggers.change(principal, name, resumeTrigger));
  }

  @Needs("steer")
  @Mutation(() => Boolean, { description: "Removes a trigger that is not in the config. Its events stay in the log." })
  async deleteTrigger(
    @Arg("name", () => String) name: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const { services, principal } = context.narrowed();
    await services.triggers.remove(principal, name);
    return true;
  }

  @Needs("steer")
  @Mutation(() => DeliveryType, {
    description:
      "Starts a run now, even if the trigger is paused, and skips its `check`. The model is shown `payload` as data.",
  })
  fireTrigger(
    @Arg("name", () => String) name: string,
    @NullableArg("payload", () => JsonScalar) payload: unknown,
    @NullableArg("idempotencyKey", () => String) idempotencyKey: Maybe<string>,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const { services, principal } = context.narrowed();
    return services.triggers.fire(
      principal,
      name,
      jsonArgument("payload", payload, services.limits) ?? null,
      idempotencyKey || null,
    );
  }

  @FieldResolver(() => String, { nullable: true, description: "The end user that its runs are about." })
  async subject(@Root() { state }: NamedTrigger, @Ctx() { services }: Context) {
    return (await services.log.subjectOf(state.rules))?.name;
  }

  @FieldResolver(() => String, { nullable: true, description: "The tenant that it belongs to, if any." })
  tenant(@Root() { services }: NamedTrigger) {
    return services.log.tenantName();
  }

  @FieldResolver(() => [DateTimeScalar], {
    description: "The next times at which it is due, within its active hours. Default: 3 times.",
  })
  nextTimes(
    @Root() { state }: NamedTrigger,
    @NullableArg("count", () => Int) count: Maybe<number>,
    @Ctx() { services }: Context,
  ) {
    if ((count ?? 0) > NEXT_TIMES_MAX)
      throw new PerdureError("LIMIT_EXCEEDED", `"count" is at most ${NEXT_TIMES_MAX}.`);
    return nextTimes(state, services.clock.now(), count ?? 3);
  }

  @FieldResolver(() => Int, {
    description:
      "How many deliveries and watched changes wait, plus the runs that wait for a worker or under a spend cap.",
  })
  async backlog(@Root() { name, state, services }: NamedTrigger) {
    return state.queue.length + (await services.triggers.backlog(name));
  }

  @FieldResolver(() => TriggerEntryConnection, { description: "Every firing, skip, miss and delivery." })
  async history(
    @Root() { name, services }: NamedTrigger,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const { readModels, log } = services;
    const entryAt = async (ref: EventRef) => {
      const event = await log.storedAt(ref);
      const { at, data, content } = await log.openAny(event);
      const { reason, cause, instant, count, task } = entrySchema.parse(data);
      return {
        type: event.type,
        at,
        reason: reason ?? cause,
        instant,
        count,
        taskId: task,
        message: isJsonObject(content) && typeof content.message === "string" ? content.message : undefined,
        event,
      };
    };
    return logConnection(context, list, await listTriggerHistory(readModels, name, list.allowStale ?? false), entryAt);
  }
}
