import { Arg, Args, Ctx, FieldResolver, ID, Int, Mutation, Query, Resolver, Root } from "type-graphql";
import { badInput } from "../../domain/core/errors.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import { storedKey } from "../../domain/memory/content.ts";
import { type Memory, noSuchMemory, parseMemoryId } from "../../domain/memory/slot.ts";
import { mapListing } from "../../projections/engine/listing.ts";
import { type AuditFinding, listMemories, usesOf } from "../../projections/memory/queries.ts";
import { agentProblem } from "../../runtime/agent/deployment.ts";
import { loadListed } from "../../runtime/log/damage.ts";
import { ownerFor } from "../../runtime/memory/access.ts";
import type { Consolidator } from "../../runtime/memory/consolidation.ts";
import { explainMemory } from "../../runtime/memory/explain.ts";
import type { Memories } from "../../runtime/memory/memories.ts";
import { actorFor, idempotencyName } from "../../runtime/task/caller.ts";
import { connection, indexConnection, ListArgs, LOG_POSITION, PageArgs } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { jsonArgument, LimitError } from "../core/limits.ts";
import { Needs } from "../core/permissions.ts";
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
/** What following a lineage counts as, toward the limit on a request. */
const DRY_RUN_ROWS = 1000;

function requireKnown({ services }: Context, agent: string): void {
  const problem = agentProblem(services.deployment(), agent);
  if (problem?.code === "NOT_FOUND") throw problem;
}

@Resolver(() => MemoryType)
export class MemoryResolver {
  @Needs("recall")
  @Query(() => [RecollectionType], { description: "Searches an agent's memory, the best first." })
  async recall(@Arg("input", () => RecallInput) input: RecallInput, @Ctx() context: Context) {
    const { memories, limits } = context.services;
    const limit = input.limit ?? RECALL_LIMIT;
    if (limit < 0) throw badInput('"limit" cannot be negative.');
    if (limit > limits.pageSize) throw new LimitError(`A limit of ${limit} is too large`, "pageSize", limits);
    context.chargeRows(limit + 100);
    requireKnown(context, input.agent);
    return memories.recall(input.query, await memoryFilterIn(input, context), limit);
  }

  @Needs("recall")
  @Query(() => MemoryType, { nullable: true, description: "One memory, from its stream. Null once it is forgotten." })
  memory(@Arg("id", () => ID) id: string, @Ctx() { services }: Context) {
    return services.memories.store.find(id);
  }

  @Needs("recall")
  @Query(() => MemoryConnection, {
    description: "Memories in the order that they were stored. With `finding`, an audit of them.",
  })
  async memories(
    @Arg("filter", () => MemoryFilterInput) filter: MemoryFilterInput,
    @Arg("finding", () => AuditFindingEnum, { nullable: true }) finding: AuditFinding | null | undefined,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const { readModels, memories, clock } = context.services;
    requireKnown(context, filter.agent);
    const ids = await listMemories(
      readModels,
      await memoryFilterIn(filter, context),
      finding ?? undefined,
      clock.now(),
    );
    return connection(
      context,
      list,
      LOG_POSITION,
      mapListing(ids, (id) =>
        loadListed(context.services.log, parseMemoryId(id)?.stream ?? "", memories.store.find(id)),
      ),
    );
  }

  @Needs("recall")
  @Query(() => ExplanationType, {
    description: "Was a memory stored, retrieved and in the prompt, at one step of a task? Default: its latest.",
  })
  async explainMemory(
    @Arg("id", () => ID) id: string,
    @Arg("taskId", () => ID) taskId: string,
    @Arg("step", () => Int, { nullable: true }) step: number | null | undefined,
    @Ctx() { services }: Context,
  ) {
    return explainMemory(services, id, await services.reader.require(taskId), step ?? undefined);
  }

  @Needs("recall")
  @Query(() => ConsolidationType, { nullable: true, description: "An agent's latest consolidation." })
  consolidation(@Arg("agent", () => String) agent: string, @Ctx() context: Context) {
    requireKnown(context, agent);
    return context.services.consolidator.last(agent);
  }

  @Needs("steer")
  @Mutation(() => [MemoryType], { description: "Stores memories. If one is invalid, none is stored." })
  async remember(
    @Arg("memories", () => [MemoryInput]) inputs: MemoryInput[],
    @Arg("idempotencyKey", () => String, { nullable: true }) idempotencyKey: string | null | undefined,
    @Ctx() context: Context,
  ) {
    const { memories, limits, deployment } = context.services;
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
    return memories.rememberFor(context.principal, given, idempotencyKey ?? null);
  }

  @Needs("steer")
  @Mutation(() => MemoryType, {
    description:
      "Supersedes a memory, with or without a key, by another text. It is a conflict unless `id` is its latest version.",
  })
  async correctMemory(
    @Arg("id", () => ID) id: string,
    @Arg("text", () => String) text: string,
    @Arg("idempotencyKey", () => String, { nullable: true }) idempotencyKey: string | null | undefined,
    @Ctx() { services: { memories, log }, principal }: Context,
  ) {
    const version = await memories.store.version(id);
    if (!version) throw noSuchMemory(id);
    const subject = await log.subjectOf(version);
    const token = idempotencyKey ? idempotencyName(principal, subject, idempotencyKey) : undefined;
    return memories.store.correct(id, { text, subject, token, actor: actorFor(principal, subject) });
  }

  @Needs("recall")
  @Query(() => MemoryConnection, {
    description: "What `forget` would remove: the memory, its earlier versions, then what is derived from them.",
  })
  async forgetDryRun(@Arg("id", () => ID) id: string, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const { memories } = context.services;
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

  @Needs("steer")
  @Mutation(() => Boolean, {
    description:
      "Destroys a memory's key, with those of its earlier versions and of what is derived from it. False if it was not there.",
  })
  async forget(
    @Arg("id", () => ID) id: string,
    @Arg("expectedVersion", () => Int, {
      nullable: true,
      description: "It is a conflict unless this is the memory's latest version, and is not forgotten.",
    })
    expectedVersion: number | null | undefined,
    @Ctx() { services: { memories, log }, principal }: Context,
  ) {
    const version = await memories.store.version(id);
    if (!version) return false;
    return memories.forget(id, actorFor(principal, await log.subjectOf(version)), expectedVersion ?? undefined);
  }

  @Needs("steer")
  @Mutation(() => ConsolidationType, { description: "Consolidates an agent's memories now." })
  consolidateMemory(@Arg("agent", () => String) agent: string, @Ctx() context: Context) {
    requireKnown(context, agent);
    return context.services.consolidator.run(agent, context.principal.actor);
  }

  @FieldResolver(() => String, { nullable: true, description: "The end user that it is about." })
  async subject(@Root() memory: Memory, @Ctx() { services }: Context) {
    return (await services.log.subjectOf(memory))?.name;
  }

  @FieldResolver(() => EventType, {
    description: "The event that it was learned from. For one that a caller gave, the event that stored it.",
  })
  async source(@Root() { id, source }: Memory, @Ctx() { services }: Context) {
    const ref = source ?? parseMemoryId(id);
    return ref && services.log.ofStream(ref.stream, ref.revision);
  }

  @FieldResolver(() => ID, { nullable: true, description: "The task that it was learned in." })
  taskId(@Root() { source }: Memory) {
    return source && taskIdOf(source.stream);
  }

  @FieldResolver(() => MemoryConnection, { description: "All the versions under its key that are not forgotten." })
  async versions(@Root() { id }: Memory, @Args(() => PageArgs) page: PageArgs, @Ctx() context: Context) {
    const { store } = context.services.memories;
    return indexConnection(context, page, await store.findAll(await store.history(id)));
  }

  @FieldResolver(() => Int, { description: "How often a task has been shown it." })
  recalls(@Root() { id }: Memory, @Ctx() { services }: Context) {
    return usesOf(services.readModels, id);
  }
}
