import { z } from "zod";
import { actorSchema } from "../core/actor.ts";
import { json, jsonObject } from "../core/json.ts";
import { eventType, explanation, noContent } from "../log/event-type.ts";
import { approvalRuleSchema, effectSchema } from "./tool-rules.ts";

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

const ofCall = z.object({ call: z.string(), tool: z.string().nullable() });
const ofVersion = ofCall.extend({ version: z.int() });
const ofAttempt = ofCall.extend({ attempt: z.int() });

const comment = z.object({ comment: z.string() }).nullable();
/** `input` is what the tool's schema made of the arguments, where that differs from them. */
const given = z.object({ arguments: json, input: json.optional() });
const outcome = z.union([z.object({ result: json }), explanation]);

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
    { routine: true, modelCan: "read" },
  ),
  ToolCallRejected: eventType(ofCall.extend({ cause: rejectionSchema }), explanation, { quotedInState: true }),
  ToolCallEdited: eventType(ofVersion.extend(verdictSchema.shape), given, { modelCan: "read" }),
  ToolCallApproved: eventType(ofVersion.extend({ byStarter: z.boolean() }), comment),
  ToolCallDenied: eventType(ofVersion, comment),
  ApprovalExpired: eventType(ofVersion, noContent),
  ToolCallStarted: eventType(ofAttempt.extend({ effect: effectSchema }), noContent, { routine: true }),
  ToolCallSucceeded: eventType(ofAttempt, z.object({ result: json }), { routine: true, modelCan: "search" }),
  /** `cause` is null if the tool itself reported the failure. Otherwise it says what ended the last attempt. */
  ToolCallFailed: eventType(ofAttempt.extend({ cause: doubtCauseSchema.nullable() }), explanation, {
    quotedInState: true,
    modelCan: "search",
  }),
  /** A read or idempotent attempt ended with no outcome, and another will follow. */
  ToolCallInterrupted: eventType(ofAttempt.extend({ cause: doubtCauseSchema, retryInMs: z.int() }), explanation),
  /** The attempt was not sent, because the tool's server is away. Another will follow, whatever the call's effect. */
  ToolCallPostponed: eventType(ofAttempt.extend({ retryInMs: z.int() }), explanation, { quotedInState: true }),
  ToolCallDoubted: eventType(ofAttempt.extend({ cause: doubtCauseSchema }), explanation, {
    quotedInState: true,
    logLevel: "warn",
  }),
  /** The tool's `reconcile` could not tell what happened, so a person must. */
  ReconciliationFailed: eventType(ofAttempt, explanation),
  ToolCallResolved: eventType(
    ofAttempt.extend({ resolution: z.enum(RESOLUTIONS), by: z.enum(["person", "reconcile"]) }),
    outcome.nullable(),
    { modelCan: "search" },
  ),
  /** The call gets an outcome without being run. `source` is the parent's call that the outcome is taken from. */
  ToolCallReplayed: eventType(
    ofCall.extend({
      how: z.enum(["recorded", "simulated", "edited", "imported"]),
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
    { quotedInStateIf: ({ succeeded }) => !succeeded, modelCan: "search" },
  ),
  /** A call that waited has its result in the message or signal at the revision `source`. */
  WaitAnswered: eventType(ofCall.extend({ source: z.int() }), noContent),
  /** Creates a call to the tool's `compensate`. `order` is the `orderOf` the call that it undoes. */
  UndoRequested: eventType(ofCall.extend({ undoes: z.string(), order: z.int() }), given),
  /** An attempt's own outcome came after it had been resolved or given up. */
  LateOutcomeArrived: eventType(
    ofAttempt.extend({ succeeded: z.boolean(), contradicts: z.boolean() }),
    outcome.nullable(),
    { logLevel: "warn" },
  ),
};
