import { Field, Float, InputType, Int } from "type-graphql";
import type { MemoryKind } from "../../domain/memory/events.ts";
import { LATEST } from "../../domain/memory/slot.ts";
import { readerOf } from "../../runtime/memory/access.ts";
import type { MemoryFilter } from "../../runtime/memory/ports.ts";
import type { Context } from "../core/context.ts";
import { DateTimeScalar, JsonScalar, Optional } from "../core/scalars.ts";
import { criteriaFor } from "../tasks/visibility.ts";
import { MemoryKindEnum } from "./types.ts";

@InputType({ description: "Something to remember." })
export class MemoryInput {
  @Field(() => String, { description: "An agent's name in the config." }) agent!: string;
  @Optional(() => String, "The end user that it is about.") subject?: string | null;
  @Optional(() => String, "A space that the agent may write to.") space?: string | null;
  @Field(() => MemoryKindEnum, { description: "What sort of thing it is." }) kind!: MemoryKind;
  @Field(() => String, { description: "Up to 32,000 characters." }) text!: string;
  @Optional(() => String, "A newer memory with the same key supersedes the older.") key?: string | null;
  @Optional(() => String, "Who said or did it.") speaker?: string | null;
  @Optional(() => String, "The conversation or task it belongs to; memories of one thread are in order.") thread?:
    | string
    | null;
  @Optional(() => DateTimeScalar, "Default: now.") occurredAt?: Date | null;
  @Optional(() => DateTimeScalar, "It is not recalled from then on.") expiresAt?: Date | null;
  @Optional(() => Float, "From 0 to 1. Default: 0.5.") importance?: number | null;
  @Optional(() => [String], "Default: the capitalised names in the text.") entities?: string[] | null;
  @Optional(() => JsonScalar, "Given back with it. No model sees it.") metadata?: unknown;
  @Optional(
    () => Int,
    "It is a conflict unless this is the latest version under the key. Only for a memory that is stored alone.",
  )
  expectedVersion?: number | null;
}

@InputType("MemoryFilter", { description: "The memories that an agent can read about one subject, or about none." })
export class MemoryFilterInput {
  @Field(() => String, { description: "An agent's name." }) agent!: string;
  @Optional(() => String, "The end user that they are about.") subject?: string | null;
  @Optional(() => DateTimeScalar, "What the agent believed then. Default: now.") asOf?: Date | null;
  @Optional(() => Boolean, "Also those that were superseded, archived or have expired.") history?: boolean | null;
  @Optional(() => [MemoryKindEnum], "Of any of these.") kind?: MemoryKind[] | null;
  @Optional(() => String, "With this among their entities, in any case.") entity?: string | null;
  @Optional(() => Float, "At least this important.") minImportance?: number | null;
  @Optional(() => DateTimeScalar, "That occurred at or after this.") since?: Date | null;
  @Optional(() => DateTimeScalar, "That occurred before this.") until?: Date | null;
}

@InputType({ description: "A search." })
export class RecallInput extends MemoryFilterInput {
  @Field(() => String, { description: "Words or a question, which may name a time. Empty gives the most important." })
  query!: string;
  @Optional(() => Int, "Default: 10.") limit?: number | null;
}

/** For a subject that the keyring has never met, which is not the same as none. */
const UNKNOWN_SUBJECT = "-";

export async function memoryFilterIn(input: MemoryFilterInput, context: Context): Promise<MemoryFilter> {
  const { subjectRef = null } = await criteriaFor(context, { subject: input.subject });
  return {
    ...readerOf(context.services.deployment(), input.agent, subjectRef === "" ? UNKNOWN_SUBJECT : subjectRef),
    at: input.asOf?.getTime() ?? LATEST,
    history: input.history ?? false,
    kinds: input.kind ?? undefined,
    entity: input.entity ?? undefined,
    minImportance: input.minImportance ?? undefined,
    since: input.since?.getTime(),
    until: input.until?.getTime(),
  };
}
