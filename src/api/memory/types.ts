import { Float, ID, Int, ObjectType } from "type-graphql";
import type { MemoryKind } from "../../domain/memory/events.ts";
import type { Memory } from "../../domain/memory/slot.ts";
import type { AuditFinding } from "../../projections/memory/queries.ts";
import { connectionType } from "../core/connection.ts";
import { enumType, NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";

export const MemoryKindEnum = enumType<MemoryKind>("MemoryKind", "The kind of a memory.", {
  EPISODE: "Something that happened or was said.",
  FACT: "Something that is true. It is part of the subject's profile.",
  PREFERENCE: "How the subject wants things. It is part of the subject's profile.",
  PROCEDURE: "How to do a kind of task. One with no subject serves every subject.",
});

const MemoryStatusEnum = enumType<Memory["status"]>("MemoryStatus", "Whether a memory is still in use.", {
  CURRENT: "It is in use, unless it has expired.",
  SUPERSEDED: "A newer memory has replaced it.",
  ARCHIVED: "Consolidation has archived it.",
  FORGOTTEN: "Its text has been destroyed.",
});

export const AuditFindingEnum = enumType<AuditFinding>("MemoryFinding", "A reason why an audit flags a memory.", {
  NEVER_RECALLED: "It has never been shown to a task.",
  OVER_RECALLED:
    "It is an episode or procedure that was shown at least 10 times, and 5 times as often as similar ones.",
  STALE: "It is a fact, preference or procedure from more than 180 days ago.",
});

@ObjectType("Memory", { description: "One version of something that an agent remembers." })
export class MemoryType {
  @NonNull(() => ID, "The id of this version, which is unique in the log.") id!: string;
  @NonNull(() => Int, "The number that `expectedVersion` takes. A later version has a higher one.") version!: number;
  @NonNull(() => MemoryKindEnum, "The memory's kind.") kind!: string;
  @Nullable(() => String, "A newer memory with the same key supersedes this one.") key!: string | null;
  @Nullable(() => String, "What is remembered.") text!: string | null;
  @Nullable(() => String, "Who said or did it.") speaker!: string | null;
  @Nullable(() => String, "The conversation that it belongs to.") thread!: string | null;
  @NonNull(() => [String], "The names that the memory mentions.") entities!: string[];
  @Needs("recall")
  @Nullable(() => JsonScalar, "The caller's own data. No model sees it.")
  metadata!: unknown;
  @NonNull(() => String, "Who owns the memory: `agent:<name>` or `space:<name>`.") owner!: string;
  @NonNull(() => Float, "How important the memory is, from 0 to 1.") importance!: number;
  @NonNull(() => MemoryStatusEnum, "Whether the memory is still in use.") status!: string;
  @Nullable(() => String, "Why it was archived: `expired`, `unused`, `merged` or `compressed`.")
  archivedAs!: string | null;
  @NonNull(() => DateTimeScalar, "When it happened, or became true.") occurredAt!: number;
  @NonNull(() => DateTimeScalar, "When the agent learned it.") storedAt!: number;
  @Nullable(() => DateTimeScalar, "When it was superseded or archived.") endedAt!: number | null;
  @Nullable(() => DateTimeScalar, "The time after which the memory is not recalled.") expiresAt!: number | null;
}

@ObjectType("Recollection", { description: "A memory that a search found." })
export class RecollectionType {
  @NonNull(() => MemoryType, "The memory.") memory!: Memory;
  @NonNull(() => Float, "How well it matches. Higher is better, within one answer.") score!: number;
  @NonNull(() => Boolean, "Whether it was derived from a memory that has since been corrected.") overtaken!: boolean;
}

@ObjectType("MemoryExplanation", { description: "Why a memory was, or was not, in one model request." })
export class ExplanationType {
  @NonNull(() => Int, "The step, counted from 1.") step!: number;
  @NonNull(() => Boolean, "Whether the memory had been stored by then.") stored!: boolean;
  @NonNull(() => Boolean, "Whether a recall found the memory.") retrieved!: boolean;
  @Nullable(() => Int, "Its rank in the recall for the prompt, from 1.") rank!: number | null;
  @Nullable(() => Float, "Its score in that recall. It is 0 for a memory that came with the profile.")
  score!: number | null;
  @NonNull(() => Boolean, "Whether the request contained the memory.") inPrompt!: boolean;
  @NonNull(() => String, "The explanation, in a sentence.") reason!: string;
}

@ObjectType("Consolidation", {
  description: "One run of the job that merges, expires and archives an agent's memories.",
})
export class ConsolidationType {
  @NonNull(() => DateTimeScalar, "When the run began.") startedAt!: number;
  @Nullable(() => DateTimeScalar, "When the run finished. It is null until then.") finishedAt!: number | null;
  @NonNull(() => JsonScalar, "How many memories were expired, merged, raised, archived, studied and compressed.")
  tally!: unknown;
  @NonNull(() => [ID], "The tasks that the run started for the work that needs a model.") tasks!: string[];
}

export const MemoryConnection = connectionType("Memory", () => MemoryType, { counted: true });
