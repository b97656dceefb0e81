import { Arg, Args, Ctx, FieldResolver, ID, Int, type Maybe, Mutation, Query, Resolver, Root } from "type-graphql";
import { badInput } from "../../domain/core/errors.ts";
import { groupsOf } from "../../domain/core/lists.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import { storedKey } from "../../domain/memory/content.ts";
import { type Memory, noSuchMemory, parseMemoryId } from "../../domain/memory/slot.ts";
import { type AuditFinding, listMemories, usesOf } from "../../projections/memory/queries.ts";
import { agentProblem } from "../../runtime/agent/deployment.ts";
import { LimitError } from "../../runtime/core/limits.ts";
import { loadListed } from "../../runtime/log/damage.ts";
import { isHeld } from "../../runtime/log/owners.ts";
import { ownerFor } from "../../runtime/memory/access.ts";
import type { Consolidator } from "../../runtime/memory/consolidation.ts";
import { explainMemory } from "../../runtime/memory/explain.ts";
import type { Memories } from "../../runtime/memory/memories.ts";
import { checkMemories } from "../../runtime/memory/store.ts";
import { actorFor, idempotencyName } from "../../runtime/task/caller.ts";
import { indexConnection, ListArgs, logConnection, TwoWayArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { NullableArg } from "../core/decorators.ts";
import { requireOwnAgent } from "../core/end-users.ts";
import { jsonArgument } from "../core/limits.ts";
import { Needs, NeedsUnlessOwn, requirePermission } from "../core/permissions.ts";
import { TenantArg } from "../core/tenancy.ts";
import { EventType } from "../events/types.ts";
import { MemoryFilterInput, MemoryInput, memoryFilterIn, RecallInput } from "./inputs.ts";
import {
  AuditFindingEnum,
  ConsolidationType,
  ExplanationType,
  MemoryConnection,
  MemoryType,
  RecollectionType,
} from "./types.ts";

declare module "../core/services.ts" {
  interface Services {
    memories: Memories;
    consolidator: Consolidator;
  }
}

const RECALL_LIMIT = 10;
/** How many rows a dry run counts as, toward the request's limit. */
const DRY_RUN_ROWS = 1000;

function requireKnown({ services, principal }: Context, agent: string): void {
  requireOwnAgent(principal, agent);
  const problem = agentProblem(services.deployment(), agent);
  if (problem?.code === "NOT_FOUND") throw problem;
}

/** A memory's version, with the services of its own tenant, since what is derived from it is looked for there. */
async function locate(context: Context, id: string) {
  const version = await context.services.memories.store.version(id);
  const { memories, log } = context.narrowed(tenantOfRef(version?.keyId ?? null)).services;
  return { version, memories, log };
}

@Resolver(() => MemoryType)
export class MemoryResolver {
  @Needs("recall")
  @Query(() => [RecollectionType], { description: "Searches an agent's memory, and returns the best matches first." })
  async recall(@Arg("input", () => RecallInput) input: RecallInput, @Ctx() context: Context) {
    const { memories, limits } = context.services;
    const limit = input.limit ?? RECALL_LIMIT;
    if (limit < 0) throw badInput('"limit" cannot be negative.');
    if (limit > limits.pageSize) throw new LimitError(`A limit of ${limit} is too large`, "pageSize", limits);
    context.chargeRows(limit + 100);
    requireKnown(context, input.agent);
    return memories.recall(input.query, await memoryFilterIn(input, context), limit);
  }

  @NeedsUnlessOwn("recall")
  @Query(() => MemoryType, {
    nullable: true,
    description: "Reads one memory from its stream. It is null once forgotten.",
  })
  memory(@Arg("id", () => ID) id: string, @Ctx() { services }: Context) {
    return services.memories.store.find(id);
  }

  @NeedsUnlessOwn("recall")
  @Query(() => MemoryConnection, {
    description:
      "Lists memories in the order in which they were stored. With `finding`, it lists those that an audit flags.",
  })
  async memories(
    @Arg("filter", () => MemoryFilterInput) filter: MemoryFilterInput,
    @NullableArg("finding", () => AuditFindingEnum) finding: Maybe<AuditFinding>,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const { readModels, memories, clock } = context.services;
    requireKnown(context, filter.agent);
    if (finding) requirePermission(context, "recall", "An audit's finding");
    const criteria = await memoryFilterIn(filter, context);
    const ids = await listMemories(readModels, criteria, finding ?? undefined, clock.now());
    return logConnection(context, list, ids, (id) =>
      loadListed(context.services.log, parseMemoryId(id)?.stream ?? "", memories.store.find(id)),
    );
  }

  @Needs("recall")
  @Query(() => ExplanationType, {
    description:
      "Says whether a memory was stored, retrieved and in the prompt at one step of a task. Default: the latest step.",
  })
  async explainMemory(
    @Arg("id", () => ID) id: string,
    @Arg("taskId", () => ID) taskId: string,
    @NullableArg("step", () => Int) step: Maybe<number>,
    @Ctx() { services }: Context,
  ) {
    return explainMemory(services, id, await services.reader.require(taskId), step ?? undefined);
  }

  @Needs("recall")
  @Query(() => ConsolidationType, { nullable: true, description: "Gets an agent's latest consolidation." })
  consolidation(
    @Arg("agent", () => String) agent: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    requireKnown(context, agent);
    return context.narrowed().services.consolidator.last(agent);
  }

  @Needs("steer")
  @Mutation(() => [MemoryType], { description: "Stores memories. If one is invalid, none is stored." })
  async remember(
    @Arg("memories", () => [MemoryInput]) inputs: MemoryInput[],
    @NullableArg("idempotencyKey", () => String) idempotencyKey: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const { limits, deployment } = context.services;
    if (inputs.length > limits.memoriesPerRequest)
      throw new LimitError(`${inputs.length} memories are too many`, "memoriesPerRequest", limits);
    const given = inputs.map(({ agent, subject, space, kind, text, key, speaker, thread, ...input }) => {
      requireKnown(context, agent);
      if (subject?.trim() === "") throw badInput("The subject is empty. Name one, or leave it out.");
      const expectedVersion = input.expectedVersion ?? undefined;
      if (expectedVersion !== undefined && (inputs.length > 1 || !storedKey(key)))
        throw badInput('A memory with an "expectedVersion" needs a key, and a request of its own.');
      return {
        ...{ kind, text, key, speaker, thread, expectedVersion },
        subjectName: subject ?? null,
        owner: ownerFor(deployment(), agent, space),
        importance: input.importance ?? undefined,
        entities: input.entities ?? undefined,
        occurredAt: input.occurredAt?.getTime(),
        expiresAt: input.expiresAt?.getTime(),
        metadata: jsonArgument("metadata", input.metadata, limits),
      };
    });
    checkMemories(given);
    const numbered = given.map((memory, index) => ({ memory, index }));
    const byTenant = [...groupsOf(numbered, ({ index }) => inputs[index]?.tenant ?? null)];
    const parts = await Promise.all(
      byTenant.map(async ([tenant, own]) => ({ own, ...(await context.inTenant(tenant)) })),
    );
    const stored: (Memory | undefined)[] = [];
    for (const { own, services } of parts) {
      const made = await services.memories.rememberFor(
        context.principal,
        own.map(({ memory }) => memory),
        idempotencyKey ?? null,
      );
      for (const [at, { index }] of own.entries()) stored[index] = made[at];
    }
    return stored;
  }

  @NeedsUnlessOwn("steer")
  @Mutation(() => MemoryType, {
    description:
      "Supersedes a memory with another text, whether or not it has a key. It fails with CONFLICT unless `id` is the latest version.",
  })
  async correctMemory(
    @Arg("id", () => ID) id: string,
    @Arg("text", () => String) text: string,
    @NullableArg("idempotencyKey", () => String) idempotencyKey: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const { principal } = context;
    const { version, memories, log } = await locate(context, id);
    if (!version) throw noSuchMemory(id);
    const subject = await log.subjectOf(version);
    const token = idempotencyKey ? idempotencyName(principal, subject, idempotencyKey) : undefined;
    return memories.store.correct(id, { text, subject, token, actor: actorFor(principal, subject) });
  }

  @Needs("recall")
  @Query(() => MemoryConnection, {
    description: "Lists the other memories that prompts would no longer show after `correctMemory` with this text.",
  })
  async correctMemoryDryRun(
    @Arg("id", () => ID) id: string,
    @Arg("text", () => String) text: string,
    @Args(() => TwoWayArgs) page: TwoWayArgs,
    @Ctx() context: Context,
  ) {
    context.chargeRows(DRY_RUN_ROWS);
    return indexConnection(context, page, await (await locate(context, id)).memories.planCorrection(id, text));
  }

  @Needs("recall")
  @Query(() => MemoryConnection, {
    description: "Lists what `forget` would remove: the memory, its earlier versions, then what is derived from them.",
  })
  async forgetDryRun(
    @Arg("id", () => ID) id: string,
    @Args(() => TwoWayArgs) page: TwoWayArgs,
    @Ctx() context: Context,
  ) {
    const { memories } = await locate(context, id);
    context.chargeRows(DRY_RUN_ROWS);
    const ids = await memories.planForget(id);
    // After an erasure the log still lists them, and none can be read.
    const isErased = ids[0] !== undefined && !(await memories.store.find(ids[0]));
    const listed = await indexConnection(context, page, isErased ? [] : ids);
    const loaded = await Promise.all(
      listed.edges.map(async ({ node, cursor }) => ({ node: await memories.store.find(node), cursor })),
    );
    const edges = loaded.filter(({ node }) => node !== undefined);
    return { ...listed, edges, nodes: edges.map(({ node }) => node) };
  }

  @NeedsUnlessOwn("steer")
  @Mutation(() => Boolean, {
    description:
      "Destroys the encryption keys of a memory, its earlier versions and what is derived from it. It returns false if there is no such memory.",
  })
  async forget(
    @Arg("id", () => ID) id: string,
    @Arg("expectedVersion", () => Int, {
      nullable: true,
      description: "It is a conflict unless this is the memory's latest version, and is not forgotten.",
    })
    expectedVersion: Maybe<number>,
    @Ctx() context: Context,
  ) {
    const { principal } = context;
    const { version, memories, log } = await locate(context, id);
    if (!version) return false;
    return memories.forget(id, actorFor(principal, await log.subjectOf(version)), expectedVersion ?? undefined);
  }

  @Needs("steer")
  @Mutation(() => ConsolidationType, { description: "Consolidates an agent's memories now." })
  consolidateMemory(
    @Arg("agent", () => String) agent: string,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    requireKnown(context, agent);
    return context.narrowed().services.consolidator.run(agent, context.principal.actor);
  }

  @FieldResolver(() => String, { nullable: true, description: "The end user that the memory is about." })
  async subject(@Root() memory: Memory, @Ctx() { services }: Context) {
    return (await services.log.subjectOf(memory))?.name;
  }

  @FieldResolver(() => String, { nullable: true, description: "The tenant that it belongs to, if any." })
  tenant(@Root() item: Memory, @Ctx() { services }: Context) {
    return services.log.tenantName(tenantOfRef(item.keyId));
  }

  @Needs("recall")
  @FieldResolver(() => Boolean, { description: "Whether a legal hold on its subject keeps it from being forgotten." })
  async held(@Root() { subjectRef }: Memory, @Ctx() { services }: Context) {
    return subjectRef !== null && isHeld(services.log, subjectRef);
  }

  @Needs("recall")
  @FieldResolver(() => EventType, {
    description:
      "The event that the memory was learned from. If a caller gave the memory, or that event has been disposed of, it is the event that stored it.",
  })
  async source(@Root() { id, source }: Memory, @Ctx() { services }: Context) {
    const read = (ref: Memory["source"] | undefined) => ref && services.log.ofStream(ref.stream, ref.revision);
    return (await read(source)) ?? read(parseMemoryId(id));
  }

  @FieldResolver(() => ID, { nullable: true, description: "The task in which the memory was learned." })
  taskId(@Root() { source }: Memory) {
    return source && taskIdOf(source.stream);
  }

  @FieldResolver(() => MemoryConnection, {
    description: "All the versions under the memory's key that are not forgotten.",
  })
  async versions(@Root() { id }: Memory, @Args(() => TwoWayArgs) page: TwoWayArgs, @Ctx() context: Context) {
    const { store } = context.services.memories;
    return indexConnection(context, page, await store.findAll(await store.history(id)));
  }

  @Needs("recall")
  @FieldResolver(() => Int, { description: "How often the memory has been shown to a task." })
  recalls(@Root() { id }: Memory, @Ctx() { services }: Context) {
    return usesOf(services.readModels, id);
  }
}
