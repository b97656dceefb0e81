import { Float, InputType, Int } from "type-graphql";
import type { MemoryKind } from "../../domain/memory/events.ts";
import { LATEST } from "../../domain/memory/slot.ts";
import { ownersForUser, readerOf } from "../../runtime/memory/access.ts";
import type { MemoryFilter } from "../../runtime/memory/ports.ts";
import type { Context } from "../core/context.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { ownSubject } from "../core/end-users.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";
import { TenantField } from "../core/tenancy.ts";
import { criteriaFor, UNKNOWN_SUBJECT } from "../tasks/criteria.ts";
import { MemoryKindEnum } from "./types.ts";

@InputType({ description: "Something to remember." })
export class MemoryInput {
  @TenantField() tenant?: string | null;
  @NonNull(() => String, "An agent's name in the config.") agent!: string;
  @Nullable(() => String, "The end user that the memory is about.") subject?: string | null;
  @Nullable(() => String, "A shared space that the agent may write to.") space?: string | null;
  @NonNull(() => MemoryKindEnum, "The memory's kind.") kind!: MemoryKind;
  @NonNull(() => String, "What to remember, in up to 32,000 characters.") text!: string;
  @Nullable(() => String, "A newer memory with the same key supersedes the older.") key?: string | null;
  @Nullable(() => String, "Who said or did it.") speaker?: string | null;
  @Nullable(() => String, "The conversation or task that it belongs to. A thread's memories keep their order.")
  thread?: string | null;
  @Nullable(() => DateTimeScalar, "When it happened, or became true. Default: now.") occurredAt?: Date | null;
  @Nullable(() => DateTimeScalar, "The time after which the memory is not recalled.") expiresAt?: Date | null;
  @Nullable(() => Float, "How important it is, from 0 to 1. Default: 0.5.") importance?: number | null;
  @Nullable(() => [String], "The names that it mentions. Default: the capitalised names in the text.")
  entities?: string[] | null;
  @Nullable(() => JsonScalar, "The caller's own data, which is returned with the memory. No model sees it.")
  metadata?: unknown;
  @Nullable(
    () => Int,
    "Fails with CONFLICT unless this is the latest version under the key. The memory must be stored alone.",
  )
  expectedVersion?: number | null;
}

@InputType("MemoryFilter", { description: "The memories that an agent can read about one subject, or about none." })
export class MemoryFilterInput {
  @TenantField() tenant?: string | null;
  @NonNull(() => String, "An agent's name.") agent!: string;
  @Nullable(() => String, "The end user that the memories are about.") subject?: string | null;
  @Nullable(() => DateTimeScalar, "Shows what the agent believed at this time. Default: now.") asOf?: Date | null;
  @Nullable(() => Boolean, "Includes memories that were superseded or archived, or have expired.")
  history?: boolean | null;
  @Nullable(() => [MemoryKindEnum], "Matches any of these kinds.") kind?: MemoryKind[] | null;
  @Nullable(() => String, "Matches memories with this entity, ignoring case.") entity?: string | null;
  @Nullable(() => Float, "Matches memories of at least this importance.") minImportance?: number | null;
  @Nullable(() => DateTimeScalar, "Matches memories that occurred at or after this time.") since?: Date | null;
  @Nullable(() => DateTimeScalar, "Matches memories that occurred before this time.") until?: Date | null;
}

@InputType({ description: "A search of an agent's memory." })
export class RecallInput extends MemoryFilterInput {
  @NonNull(
    () => String,
    "Words or a question, which may name a time. An empty query finds the most important memories.",
  )
  query!: string;
  @Nullable(() => Int, "The most memories to return. Default: 10.") limit?: number | null;
}

/** Stands for an unknown subject in a memory filter. It matches nothing, whereas null means "no subject". */
const NO_SUCH_SUBJECT = "-";

export async function memoryFilterIn(input: MemoryFilterInput, context: Context): Promise<MemoryFilter> {
  const { subjectRef = null } = await criteriaFor(context, {
    subject: ownSubject(context.principal, input.subject ?? null),
  });
  return {
    ...readerOf(
      context.services.deployment(),
      input.agent,
      subjectRef === UNKNOWN_SUBJECT ? NO_SUCH_SUBJECT : subjectRef,
    ),
    ...(context.principal.subject !== undefined && {
      owners: ownersForUser(context.services.deployment(), input.agent),
    }),
    at: input.asOf?.getTime() ?? LATEST,
    history: input.history ?? false,
    kinds: input.kind ?? undefined,
    entity: input.entity ?? undefined,
    minImportance: input.minImportance ?? undefined,
    since: input.since?.getTime(),
    until: input.until?.getTime(),
  };
}
