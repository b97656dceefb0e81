import { z } from "zod";
import { actorSchema } from "../core/actor.ts";
import { json, jsonObject } from "../core/json.ts";
import { eventType, explanation, noContent } from "../log/event-type.ts";
import { attachmentsField } from "./attachments.ts";
import { approvalRuleSchema, approvalsAsked, effectSchema } from "./tool-rules.ts";

/** A verdict is what a tool's rules say of a call with valid arguments. `approval` is null if none is needed. */
const verdictSchema = z.object({
  effect: effectSchema,
  approval: approvalRuleSchema.nullable(),
  reconcilable: z.boolean(),
  auditFields: jsonObject.nullable(),
});
export type Verdict = z.infer<typeof verdictSchema>;

/** Why an irreversible call may have been made already: the id of an identical call, or a restore of the log. */
const cautionSchema = z.object({
  repeats: z.string().optional(),
  restore: z.object({ number: z.int(), at: z.number() }).optional(),
});
export type Caution = z.infer<typeof cautionSchema>;

export const RESOLUTIONS = ["SUCCEEDED", "FAILED", "RETRY"] as const;
export type Resolution = (typeof RESOLUTIONS)[number];

const doubtCauseSchema = z.enum(["crash", "timeout", "abort", "throw"]);
export type DoubtCause = z.infer<typeof doubtCauseSchema>;

const rejectionSchema = z.enum(["tool", "arguments", "cap", "rule", "reply", "divergence"]);
export type Rejection = z.infer<typeof rejectionSchema>;

const REJECTIONS: Record<Rejection, string> = {
  tool: "there is no such tool",
  arguments: "its arguments are not valid",
  cap: "the tool has been called as often as the budget allows",
  rule: "its rules could not be checked",
  reply: "the reply that asked for it could not be used",
  divergence: "the fork had diverged",
};
const INTERRUPTIONS: Record<DoubtCause, string> = {
  crash: "lost its worker",
  timeout: "timed out",
  abort: "was aborted",
  throw: "threw an error",
};
const FINDINGS: Record<Resolution, string> = {
  SUCCEEDED: "took effect",
  FAILED: "did not take effect",
  RETRY: "is to be run again",
};

const UNKNOWN_TOOL = "an unknown tool";

export const toolNames = (tools: (string | null)[]): string =>
  [...new Set(tools)].map((tool) => tool ?? UNKNOWN_TOOL).join(", ");

/** An undo has the tool of the call that it undoes, and must not pass for that call. */
function callName({ call, tool }: { call: string; tool: string | null }): string {
  return `${call.includes("undo") ? "the undo of " : ""}${tool ?? UNKNOWN_TOOL}`;
}

const ofCall = z.object({ call: z.string(), tool: z.string().nullable() });
const ofVersion = ofCall.extend({ version: z.int() });
const ofAttempt = ofCall.extend({ attempt: z.int() });

const comment = z.object({ comment: z.string() }).nullable();
/** `input` is what the tool's schema made of the arguments, where that differs from them. */
const given = z.object({ arguments: json, input: json.optional() });
const returned = z.object({ result: json, ...attachmentsField });
const outcome = z.union([returned, explanation]);

/** The fields by which an event asks for calls. The calls' ids are `<step>.<index>`. */
export const callRequest = {
  step: z.int(),
  /** The tool of each call. An unknown tool's name is untrusted text that must not go in `data`, so it is null here. */
  tools: z.array(z.string().nullable()),
};

/** A call as it was written, valid or not. */
export const writtenCallSchema = z.object({ name: z.string(), arguments: z.string() });
export type WrittenCall = z.infer<typeof writtenCallSchema>;

export const callRequestEvents = {
  /** Calls that code asks for. A model's reply asks for its own in the same fields. */
  ToolCallsRequested: eventType(z.object(callRequest), z.object({ calls: z.array(writtenCallSchema) }), {
    says: ({ tools }) => `The task asked for ${toolNames(tools)}.`,
    requestsCalls: true,
  }),
};

/** The events that are about one call. */
export const callEvents = {
  /**
   * Records the verdict on a call. With `parsed`, the content has the input that the tool's schema made of the
   * arguments. A changed input after the first assessment makes a new `version`, and so does a `caution` that voids
   * approvals.
   */
  ToolCallAssessed: eventType(
    ofCall.extend({
      ...verdictSchema.shape,
      parsed: z.literal(true).optional(),
      version: z.int().optional(),
      caution: cautionSchema.optional(),
    }),
    z.object({ input: json }).nullable(),
    {
      says: (call) =>
        `The rules asked for ${call.approval ? approvalsAsked(call.approval) : "no approval"} of ${callName(call)}.`,
      routine: true,
      modelCan: "read",
    },
  ),
  ToolCallRejected: eventType(ofCall.extend({ cause: rejectionSchema }), explanation, {
    says: (call) =>
      `Perdure rejected ${call.tool === null ? "a call" : callName(call)}, because ${REJECTIONS[call.cause]}.`,
    quotedInState: true,
  }),
  ToolCallEdited: eventType(ofVersion.extend(verdictSchema.shape), given, {
    says: (call, who) => `${who} edited the arguments of ${callName(call)}, which voids any earlier approval.`,
    modelCan: "read",
  }),
  ToolCallApproved: eventType(ofVersion.extend({ byStarter: z.boolean() }), comment, {
    says: (call, who) => `${who} approved ${callName(call)}.`,
  }),
  ToolCallDenied: eventType(ofVersion, comment, { says: (call, who) => `${who} denied ${callName(call)}.` }),
  ApprovalExpired: eventType(ofVersion, noContent, {
    says: (call) => `Nobody approved ${callName(call)} in time, so it was not run.`,
  }),
  ToolCallStarted: eventType(ofAttempt.extend({ effect: effectSchema }), noContent, {
    says: (call) => `Perdure ran ${callName(call)}${call.attempt > 1 ? `, in attempt ${call.attempt}` : ""}.`,
    routine: true,
  }),
  ToolCallSucceeded: eventType(ofAttempt, returned, {
    says: (call) => `A result came from ${callName(call)}.`,
    routine: true,
    modelCan: "search",
  }),
  /** `cause` is null if the tool itself reported the failure. Otherwise it says what ended the last attempt. */
  ToolCallFailed: eventType(ofAttempt.extend({ cause: doubtCauseSchema.nullable() }), explanation, {
    says: (call) =>
      call.cause === null
        ? `An error came from ${callName(call)}.`
        : `The last attempt at ${callName(call)} ${INTERRUPTIONS[call.cause]}, and the call was given up.`,
    quotedInState: true,
    modelCan: "search",
  }),
  /** A read or idempotent attempt ended with no outcome, and another will follow. */
  ToolCallInterrupted: eventType(ofAttempt.extend({ cause: doubtCauseSchema, retryInMs: z.int() }), explanation, {
    says: (call) => `An attempt at ${callName(call)} ${INTERRUPTIONS[call.cause]}, and another follows.`,
  }),
  /** The attempt was not sent: its server is away, its worker lost the task, or a feature has `held` it. Another follows, whatever the effect. */
  ToolCallPostponed: eventType(
    ofAttempt.extend({ retryInMs: z.int(), taskLost: z.literal(true).optional(), held: z.literal(true).optional() }),
    explanation,
    {
      says: (call) =>
        call.taskLost
          ? `An attempt at ${callName(call)} was never started, because its worker lost the task, and another follows.`
          : call.held
            ? `Something that ${callName(call)} needs is missing, so the call waits.`
            : `The server of ${callName(call)} is away, so the call waits.`,
      minorIf: ({ held }) => held === true,
      quotedInState: true,
    },
  ),
  ToolCallDoubted: eventType(ofAttempt.extend({ cause: doubtCauseSchema }), explanation, {
    says: (call) =>
      `An attempt at ${callName(call)} ${INTERRUPTIONS[call.cause]}, so nobody knows whether it took effect.`,
    quotedInState: true,
    logLevel: "warn",
  }),
  /** The tool's `reconcile` could not tell what happened, so a person must. */
  ReconciliationFailed: eventType(ofAttempt, explanation, {
    says: (call) => `The tool could not tell whether ${callName(call)} took effect.`,
  }),
  ToolCallResolved: eventType(
    ofAttempt.extend({ resolution: z.enum(RESOLUTIONS), by: z.enum(["person", "reconcile"]) }),
    outcome.nullable(),
    {
      says: (call, who) =>
        `${call.by === "person" ? who : "The tool"} found that ${callName(call)} ${FINDINGS[call.resolution]}.`,
      modelCan: "search",
    },
  ),
  /** The call gets an outcome without being run. `source` is the parent's call that the outcome is taken from. */
  ToolCallReplayed: eventType(
    ofCall.extend({
      how: z.enum(["recorded", "simulated", "edited", "imported", "reported"]),
      source: z.string().nullable(),
      sourceRevision: z.int().nullable(),
      succeeded: z.boolean(),
      /** Whether it comes with the parent's changes to the workspace. */
      files: z.boolean(),
      /** Who edited the parent's call. The content then has the `arguments` that they wrote. */
      editedBy: actorSchema.optional(),
      /** Whether the content has the `input` that the parent's call ran with. */
      parsed: z.literal(true).optional(),
      /** The audit fields of the parent's call, if the fork had assessed the call with other values. */
      auditFields: jsonObject.optional(),
    }),
    outcome.and(given.partial()),
    {
      says: (call, who) =>
        ({
          recorded: `The outcome of ${callName(call)} was taken from the parent task.`,
          simulated: `The outcome of ${callName(call)} was simulated, and the tool was not run.`,
          edited: `${who} replaced the outcome of ${callName(call)}.`,
          imported: `The outcome of ${callName(call)} came with the import.`,
          reported: `The caller reported the outcome of ${callName(call)}.`,
        })[call.how],
      quotedInStateIf: ({ succeeded }) => !succeeded,
      modelCan: "search",
    },
  ),
  /** A call that waited has its result in the message or signal at the revision `source`. */
  WaitAnswered: eventType(ofCall.extend({ source: z.int() }), noContent, {
    says: (call) => `The wait of ${callName(call)} ended.`,
  }),
  /** Cancels one call that was only waiting, since nothing awaits its outcome any more. */
  ToolCallWithdrawn: eventType(ofCall, noContent, {
    says: (call) => `Nothing waits for ${callName(call)} any more, so the call was withdrawn.`,
  }),
  /** Creates a call to the tool's `compensate`. `order` is the `orderOf` the call that it undoes. */
  UndoRequested: eventType(ofCall.extend({ undoes: z.string(), order: z.int() }), given, {
    says: ({ tool }) => `Perdure began to undo ${tool}.`,
  }),
  /** An attempt's own outcome came after it had been resolved or given up. */
  LateOutcomeArrived: eventType(
    ofAttempt.extend({ succeeded: z.boolean(), contradicts: z.boolean() }),
    outcome.nullable(),
    {
      says: (call) =>
        `Too late, ${callName(call)} reported that it ${call.succeeded ? "succeeded" : "failed"}${call.contradicts ? ", which contradicts what was recorded" : ""}.`,
      logLevel: "warn",
    },
  ),
};
