import { Arg, Args, Ctx, FieldResolver, ID, type Maybe, Mutation, Query, Resolver, Root } from "type-graphql";
import { noSuchSubject } from "../../domain/audit/subject.ts";
import { bulkStream } from "../../domain/bulk/bulk-action.ts";
import { type BulkRequest, selectionOf } from "../../domain/bulk/request.ts";
import { personOf } from "../../domain/core/actor.ts";
import { asObject, toJson } from "../../domain/core/json.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import { listBulkActions, listTaskIds } from "../../projections/bulk/queries.ts";
import type { BulkActions, IdentifiedBulkAction } from "../../runtime/bulk/bulk-actions.ts";
import { tryChange } from "../../runtime/bulk/changes.ts";
import { firstOf } from "../../runtime/core/iterables.ts";
import { loadListed } from "../../runtime/log/damage.ts";
import { connection, ListArgs, logConnection, PageArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { JsonScalar } from "../core/scalars.ts";
import { TenantArg } from "../core/tenancy.ts";
import { criteriaFor, UNKNOWN_SUBJECT } from "../tasks/criteria.ts";
import { BulkActionConnection, BulkActionType, BulkArgs, OutcomeConnection } from "./types.ts";

declare module "../core/services.ts" {
  interface Services {
    bulkActions: BulkActions;
  }
}

async function requestIn(context: Context, args: BulkArgs): Promise<BulkRequest> {
  const { kind, filter, all, budget, reason, stage } = args;
  const criteria = await criteriaFor(context, filter);
  // With no key of that subject's, nothing could erase the name from the action's stream.
  if (criteria.subjectRef === UNKNOWN_SUBJECT) throw noSuchSubject(context.services.log.tenantRef !== null);
  const conditions = Object.entries(filter ?? {}).filter(([name, value]) => name !== "tenant" && value !== null);
  const { steps = null, tokens = null, usd = null, seconds = null } = budget ?? {};
  return {
    kind,
    criteria,
    filter: asObject(toJson(Object.fromEntries(conditions))),
    all: all ?? false,
    budget: budget ? { steps, tokens, usd, seconds } : null,
    reason: reason || null,
    stage: stage ?? null,
  };
}

@Resolver(() => BulkActionType)
export class BulkResolver {
  @Needs("steer")
  @Mutation(() => BulkActionType, {
    description:
      "Selects the tasks that match now, and gives each the command in the background, also after a restart. Repeating a key returns the same action, or fails with CONFLICT if the input differs.",
  })
  async startBulkAction(
    @Args(() => BulkArgs) args: BulkArgs,
    @NullableArg("idempotencyKey", () => String) idempotencyKey: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const request = await requestIn(context, args);
    return context.services.bulkActions.start(context.principal, request, idempotencyKey || null);
  }

  @Needs("steer")
  @Query(() => OutcomeConnection, {
    description: "Lists what `startBulkAction` would do to each task now. It decides the commands, and stores nothing.",
  })
  async bulkActionDryRun(
    @Args(() => BulkArgs) args: BulkArgs,
    @Args(() => PageArgs) page: PageArgs,
    @Ctx() context: Context,
  ) {
    const { services, principal } = context;
    const request = await requestIn(context, args);
    const change = { ...request, criteria: selectionOf(request), caller: principal };
    const ids = await listTaskIds(services.readModels, change.criteria);
    return logConnection(context, page, ids, (id) => tryChange(services, change, id));
  }

  @Needs("steer")
  @Mutation(() => BulkActionType, { description: "Stops a bulk action. The tasks that it has changed stay changed." })
  stopBulkAction(@Arg("id", () => ID) id: string, @Ctx() { services, principal }: Context) {
    return services.bulkActions.stop(principal, id);
  }

  @Needs("inspect")
  @Query(() => BulkActionType, { nullable: true, description: "Reads one bulk action, with its progress." })
  bulkAction(@Arg("id", () => ID) id: string, @Ctx() { services }: Context) {
    return services.bulkActions.find(id);
  }

  @Needs("inspect")
  @Query(() => BulkActionConnection, { description: "Lists bulk actions in the order in which they began." })
  async bulkActions(
    @TenantArg() _tenant: Maybe<string>,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const { readModels, bulkActions, log } = context.services;
    const ids = await listBulkActions(readModels, list.allowStale ?? false);
    return logConnection(context, list, ids, (id) => loadListed(log, bulkStream(id), bulkActions.find(id)));
  }

  @FieldResolver(() => OutcomeConnection, {
    description: "The tasks that it has skipped or failed to change, with the reasons. It is empty once erased.",
  })
  async unchanged(@Root() action: IdentifiedBulkAction, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const { bulkActions, log } = context.services;
    const count = (await log.isErased({ subjectRef: action.ownerRef })) ? 0 : action.skipped + action.failed;
    return connection(context, page, /^\d{1,12}$/, {
      count: async () => count,
      async page(after, limit) {
        const found = count > 0 ? await firstOf(bulkActions.unchanged(action.id, Number(after)), limit) : [];
        return found.map(([number, item]) => ({ sortKey: String(number), item }));
      },
    });
  }

  @FieldResolver(() => JsonScalar, { nullable: true, description: "The filter as it was given. Null once erased." })
  async filter(@Root() { id }: IdentifiedBulkAction, @Ctx() { services }: Context) {
    return (await services.bulkActions.startEvent(id)).content?.filter;
  }

  @FieldResolver(() => String, { nullable: true, description: "The reason for a CANCEL. Null once erased." })
  async reason(@Root() { id }: IdentifiedBulkAction, @Ctx() { services }: Context) {
    return (await services.bulkActions.startEvent(id)).content?.reason;
  }

  @FieldResolver(() => JsonScalar, { nullable: true, description: "The new limits of a RAISE_BUDGET." })
  budget(@Root() { budget }: IdentifiedBulkAction) {
    return budget && Object.fromEntries(Object.entries(budget).filter(([, limit]) => limit !== null));
  }

  @FieldResolver(() => String, { description: "The person who started it. The tasks' events name them too." })
  startedBy(@Root() { actor }: IdentifiedBulkAction) {
    return personOf(actor);
  }

  @FieldResolver(() => String, { nullable: true, description: "The tenant that it is kept to, if any." })
  tenant(@Root() { ownerRef }: IdentifiedBulkAction, @Ctx() { services }: Context) {
    return services.log.tenantName(tenantOfRef(ownerRef));
  }
}
