import { Int, ObjectType } from "type-graphql";
import type { Resolution } from "../../domain/task/call-events.ts";
import type { CallStatus } from "../../domain/task/calls.ts";
import type { Effect } from "../../domain/task/tool-rules.ts";
import { connectionType } from "../core/connection.ts";
import { enumType, NonNull, Nullable } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";

export const ToolCallStatusEnum = enumType<CallStatus>("ToolCallStatus", "The status of a tool call.", {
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
  FAILED: "It did not take effect, and the model is told so.",
  RETRY: "It is to be run again.",
});

export const EffectEnum = enumType<Uppercase<Effect>>(
  "Effect",
  "The side effect of running a tool, which decides whether a call can be retried.",
  {
    READ: "It changes nothing.",
    IDEMPOTENT: "It has the same effect however often it runs under one idempotency key.",
    IRREVERSIBLE: "It does something that must not happen twice.",
  },
);

@ObjectType("ToolCall", { description: "One call that a model or a workflow asked for." })
export class ToolCallType {
  @NonNull(() => Int, "It goes up with each edit, each RETRY, and each deploy that changes the arguments.")
  version!: number;
  @Needs("inspect")
  @Nullable(() => JsonScalar, "The arguments that the tool declares for audit. They are kept after an erasure.")
  auditFields!: unknown;
  @NonNull(() => ToolCallStatusEnum, "The call's status.") status!: string;
  @Needs("inspect")
  @NonNull(() => Boolean, "Whether the tool's own outcome came late, and differs from how the call was resolved.")
  contradicted!: boolean;
  @Needs("inspect")
  @Nullable(
    () => String,
    "For a call that was not run, the source of its outcome: `recorded`, `simulated`, `edited` or `imported`.",
  )
  supplied!: string | null;
  @Nullable(() => DateTimeScalar, "When the call is denied if it has not been approved.") expiresAt!: number | null;
  @NonNull(() => DateTimeScalar, "When the call was asked for.") requestedAt!: number;
  @Nullable(() => DateTimeScalar, "When the call got its final status.") finishedAt!: number | null;
}

@ObjectType("Approval", { description: "One person's decision on a call." })
export class ApprovalType {
  @NonNull(() => Boolean, "It is true for an approval, and false for a denial.") approved!: boolean;
  @NonNull(() => Int, "The version of the call that was decided on.") version!: number;
  @NonNull(() => String, "The actor of the token that was used.") actor!: string;
  @Nullable(() => String, "The person that a relay acted for, who counts as the approver.") onBehalfOf?: string;
  @NonNull(() => DateTimeScalar, "When the decision was made.") at!: number;
}

@ObjectType("Edit", { description: "One change that an approver made to a call's arguments." })
export class EditType {
  @NonNull(() => String, "The actor of the token that was used.") actor!: string;
  @Nullable(() => String, "The person that a relay acted for.") onBehalfOf?: string;
  @NonNull(() => DateTimeScalar, "When the edit was made, or replayed in a fork.") at!: number;
  @Nullable(() => JsonScalar, "What the tool would have got before the edit. It is null once erased.") before!: unknown;
  @Nullable(() => JsonScalar, "What the tool would get after it, as its schema parsed that.") after!: unknown;
  @Nullable(() => JsonScalar, "The arguments as the editor wrote them. They are null once erased.") arguments!: unknown;
}

export const ToolCallConnection = connectionType("ToolCall", () => ToolCallType, { counted: true });
