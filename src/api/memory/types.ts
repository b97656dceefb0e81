import { Field, Float, ID, Int, ObjectType } from "type-graphql";
import type { MemoryKind } from "../../domain/memory/events.ts";
import type { Memory } from "../../domain/memory/slot.ts";
import type { AuditFinding } from "../../projections/memory/queries.ts";
import { connectionType } from "../core/connection.ts";
import { DateTimeScalar, enumType, JsonScalar } from "../core/scalars.ts";

export const MemoryKindEnum = enumType<MemoryKind>("MemoryKind", "What sort of thing a memory is.", {
  EPISODE: "Something that happened or was said.",
  FACT: "Something that holds. It is part of the profile.",
  PREFERENCE: "How the subject wants things. It is part of the profile.",
  PROCEDURE: "How to do a kind of task. One with no subject serves every subject.",
});

const MemoryStatusEnum = enumType<Memory["status"]>("MemoryStatus", "Whether a memory still holds.", {
  CURRENT: "It does, unless it has expired.",
  SUPERSEDED: "A newer one has its key.",
  ARCHIVED: "Consolidation has put it away.",
  FORGOTTEN: "Its text is gone.",
});

export const AuditFindingEnum = enumType<AuditFinding>("MemoryFinding", "What an audit can find of a memory.", {
  NEVER_RECALLED: "No task has been shown it.",
  OVER_RECALLED: "An episode or procedure that was shown at least 10 times, and 5 times as often as its like.",
  STALE: "A fact, preference or procedure from more than 180 days ago.",
});

@ObjectType("Memory", { description: "One version of something that an agent remembers." })
export class MemoryType {
  @Field(() => ID, { description: "Unique in the log." }) id!: string;
  @Field(() => Int, { description: "What `expectedVersion` takes. A later version has a higher one." })
  version!: number;
  @Field(() => MemoryKindEnum, { description: "What sort of thing it is." }) kind!: string;
  @Field(() => String, { nullable: true, description: "A newer memory with the same key supersedes it." }) key!:
    | string
    | null;
  @Field(() => String, { nullable: true, description: "What is remembered." }) text!: string | null;
  @Field(() => String, { nullable: true, description: "Who said or did it." }) speaker!: string | null;
  @Field(() => String, { nullable: true, description: "The conversation that it belongs to." }) thread!: string | null;
  @Field(() => [String], { description: "The names in it." }) entities!: string[];
  @Field(() => JsonScalar, { nullable: true, description: "The caller's own. No model sees it." }) metadata!: unknown;
  @Field(() => String, { description: "`agent:<name>` or `space:<name>`." }) owner!: string;
  @Field(() => Float, { description: "From 0 to 1." }) importance!: number;
  @Field(() => MemoryStatusEnum, { description: "Whether it still holds." }) status!: string;
  @Field(() => String, { nullable: true, description: "`expired`, `unused`, `merged` or `compressed`." }) archivedAs!:
    | string
    | null;
  @Field(() => DateTimeScalar, { description: "When it happened, or became true." }) occurredAt!: number;
  @Field(() => DateTimeScalar, { description: "When the agent learned it." }) storedAt!: number;
  @Field(() => DateTimeScalar, { nullable: true, description: "When it was superseded or archived." }) endedAt!:
    | number
    | null;
  @Field(() => DateTimeScalar, { nullable: true, description: "It is not recalled from then on." }) expiresAt!:
    | number
    | null;
}

@ObjectType("Recollection", { description: "A memory that a search found." })
export class RecollectionType {
  @Field(() => MemoryType, { description: "The memory." }) memory!: Memory;
  @Field(() => Float, { description: "Higher is better, within one answer." }) score!: number;
  @Field(() => Boolean, { description: "Whether it drew on a memory that has since been corrected." })
  overtaken!: boolean;
}

@ObjectType("MemoryExplanation", { description: "What became of a memory on its way to one request." })
export class ExplanationType {
  @Field(() => Int, { description: "The step, from 1." }) step!: number;
  @Field(() => Boolean, { description: "Whether it had been stored by then." }) stored!: boolean;
  @Field(() => Boolean, { description: "Whether a recall found it." }) retrieved!: boolean;
  @Field(() => Int, { nullable: true, description: "Its place in the recall for the prompt, from 1." }) rank!:
    | number
    | null;
  @Field(() => Float, { nullable: true, description: "Its score there. 0 for one that came with the profile." }) score!:
    | number
    | null;
  @Field(() => Boolean, { description: "Whether the request held it." }) inPrompt!: boolean;
  @Field(() => String, { description: "Why, in a sentence." }) reason!: string;
}

@ObjectType("Consolidation", { description: "One run of the job that keeps an agent's memories in order." })
export class ConsolidationType {
  @Field(() => DateTimeScalar, { description: "When it began." }) startedAt!: number;
  @Field(() => DateTimeScalar, { nullable: true, description: "Null while it runs." }) finishedAt!: number | null;
  @Field(() => JsonScalar, {
    description: "How many memories were expired, merged, raised, archived, studied and compressed.",
  })
  tally!: unknown;
  @Field(() => [ID], { description: "The tasks that it started for a model's part of the work." }) tasks!: string[];
}

export const MemoryConnection = connectionType("Memory", () => MemoryType, { counted: true });
