import { Field, Int, ObjectType } from "type-graphql";
import type { Resolution } from "../../domain/task/call-events.ts";
import type { CallStatus } from "../../domain/task/calls.ts";
import type { Effect } from "../../domain/task/tool-rules.ts";
import { connectionType } from "../core/connection.ts";
import { DateTimeScalar, enumType, JsonScalar, Optional } from "../core/scalars.ts";

export const ToolCallStatusEnum = enumType<CallStatus>("ToolCallStatus", "Where a tool call stands.", {
  PENDING: "It may start, or waits for its next attempt.",
  AWAITING_APPROVAL: "It runs only once enough people have approved it.",
  RUNNING: "An attempt is under way, or it waits for an answer, a time, a signal or a child.",
  SUCCEEDED: "It has a result.",
  FAILED: "It was rejected or failed, and the model is told why.",
  DENIED: "An approver denied it, or its approval expired.",
  IN_DOUBT: "It is irreversible, and nobody knows whether it took effect.",
  CANCELLED: "Its task was cancelled first.",
});

export const ResolutionEnum = enumType<Resolution>("Resolution", "What a person found out about a call in doubt.", {
  SUCCEEDED: "It took effect.",
  FAILED: "It did not, and the model is told so.",
  RETRY: "Run it again.",
});

export const EffectEnum = enumType<Uppercase<Effect>>("Effect", "What running a tool does to the world.", {
  READ: "Nothing.",
  IDEMPOTENT: "The same, however often it runs under one idempotency key.",
  IRREVERSIBLE: "Something that must not happen twice.",
});

@ObjectType("ToolCall", { description: "One call that a model asked for." })
export class ToolCallType {
  @Field(() => Int, { description: "Goes up with each edit, each RETRY, and each deploy that changes its arguments." })
  version!: number;

  @Field(() => JsonScalar, {
    nullable: true,
    description: "The arguments that the tool declares for audit; they outlast an erasure.",
  })
  auditFields!: unknown;

  @Field(() => ToolCallStatusEnum, { description: "Where it stands." })
  status!: string;

  @Field(() => Boolean, { description: "Whether its own outcome came late, and differs from how it was resolved." })
  contradicted!: boolean;

  @Optional(() => String, "Set when it was not run: its outcome is `recorded`, `simulated`, `edited` or `imported`.")
  supplied!: string | null;

  @Field(() => DateTimeScalar, { nullable: true, description: "When it is denied if it has not been approved." })
  expiresAt!: number | null;

  @Field(() => DateTimeScalar, { description: "When the model asked for it." })
  requestedAt!: number;

  @Field(() => DateTimeScalar, { nullable: true, description: "When it got its final status." })
  finishedAt!: number | null;
}

@ObjectType("Approval", { description: "One person's decision on a call." })
export class ApprovalType {
  @Field(() => Boolean, { description: "False for a denial." })
  approved!: boolean;

  @Field(() => Int, { description: "The version of the call that was decided on." })
  version!: number;

  @Field(() => String, { description: "The actor of the token that was used." })
  actor!: string;

  @Field(() => String, {
    nullable: true,
    description: "The person that a relay acted for, who counts as the approver.",
  })
  onBehalfOf?: string;

  @Field(() => DateTimeScalar, { description: "When it was decided." })
  at!: number;
}

@ObjectType("Edit", { description: "One change that an approver made to a call's arguments." })
export class EditType {
  @Field(() => String, { description: "The actor of the token that was used." }) actor!: string;
  @Optional(() => String, "The person that a relay acted for.") onBehalfOf?: string;
  @Field(() => DateTimeScalar, { description: "When it was made, or replayed in a fork." }) at!: number;
  @Optional(() => JsonScalar, "What they changed the arguments to. Null once erased.") arguments!: unknown;
}

export const ToolCallConnection = connectionType("ToolCall", () => ToolCallType, { counted: true });
