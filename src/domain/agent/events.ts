import { z } from "zod";
import { json, jsonObject } from "../core/json.ts";
import { asText, counted } from "../core/text.ts";
import { eventType, explanation, noContent } from "../log/event-type.ts";
import { budgetSchema } from "../task/budget-limits.ts";
import { callRequest, toolNames, writtenCallSchema } from "../task/call-events.ts";
import { failureCauseSchema, TROUBLES } from "../task/events.ts";
import { toolSpecSchema } from "../task/tool-rules.ts";
import { updateRuleSchema } from "./definition.ts";
import { wireSpliceSchema } from "./request/format-1.ts";
import { relayedSpliceSchema } from "./request/relayed.ts";
import { spliceSchema } from "./request/splice.ts";
import { capSchema } from "./spend-cap.ts";
import { usageSchema } from "./usage.ts";

const finishSchema = z.enum(["stop", "length", "refusal"]);
export type Finish = z.infer<typeof finishSchema>;

/** Why a reply that asks for no call is no answer either. */
const nonAnswerSchema = z.enum(["blank", "writtenCall"]);
export type NonAnswer = z.infer<typeof nonAnswerSchema>;

/**
 * The order of a reply's blocks, with the provider's `meta` on each. A block stands for the next item of `reasoning` or
 * of `calls`, or for the text up to `end`.
 */
const layoutSchema = z.array(
  z.object({ type: z.enum(["reasoning", "text", "call"]), end: z.int().optional(), meta: jsonObject.optional() }),
);

/** The SHA-256 digest of the body that was sent. */
const sent = z.string().optional();

/** The most tool calls of one reply. */
export const CALLS_MAX = 128;

const replySchema = z.object({
  text: z.string(),
  /** The calls as the model wrote them, valid or not. `extra` holds the provider's own fields on the call. */
  calls: z.array(writtenCallSchema.extend({ providerId: z.string(), extra: jsonObject.optional() })),
  /** The provider's own fields on the message, such as `reasoning_content`, which it may want back. */
  extra: jsonObject.optional(),
  /** Reasoning that came mixed into the text. */
  thinking: z.string().optional(),
  /** Reasoning that came in blocks of its own. */
  reasoning: z.array(z.string()).optional(),
  layout: layoutSchema.optional(),
  sent,
});
export type Reply = z.infer<typeof replySchema>;

/** The fields in which providers put a reply's reasoning. */
export const reasoningFields = ({ thinking, extra, reasoning = [] }: Reply) => [
  thinking,
  extra?.reasoning_content,
  extra?.reasoning,
  ...reasoning,
];

export function reasoningIn(reply: Reply): string[] {
  return [...new Set(reasoningFields(reply).flatMap((each) => (each ? [asText(each)] : [])))];
}

/**
 * The kind decides what follows: `unreachable` is waited out, `transient` is retried, `overflow` is retried with a
 * shorter request, and `refused` needs a change.
 */
export const failureKindSchema = z.enum(["unreachable", "transient", "overflow", "refused"]);
export type FailureKind = z.infer<typeof failureKindSchema>;

/** Which model the next attempt asks, and when. */
export const retrySchema = z.object({ choice: z.int(), inMs: z.int() });
export type Retry = z.infer<typeof retrySchema>;

export const MODEL_FAILURES: Record<FailureKind, string> = {
  unreachable: "could not be reached",
  transient: "failed",
  overflow: "found the request too long",
  refused: "refused the request",
};

/** Some providers refuse a request whose earlier replies lack one of these fields. */
export const REQUIRED_FIELDS = ["thought_signature", "reasoning_content"] as const;
export type RequiredField = (typeof REQUIRED_FIELDS)[number];

/**
 * What may get a refused request accepted: making it shorter, leaving out its response format, its files or earlier
 * reasoning, or a placeholder for the field that it lacks.
 */
const remedySchema = z.enum(["shorten", "dropFormat", "dropFiles", "dropReasoning", ...REQUIRED_FIELDS]);
export type Remedy = z.infer<typeof remedySchema>;

/** The revision of the `ModelRequested` or `SummaryRequested` event that this answers. */
const request = z.int();

/**
 * The estimated cost of the prompt, or null if the model has no price. A request without this field is billed only if
 * it gets a reply.
 */
const promptUsd = z.number().nullable().optional();

const requestContentSchema = z.object({
  splice: z.union([spliceSchema, wireSpliceSchema, relayedSpliceSchema]),
  digest: z.string(),
});

/** Version 1 holds the wire's messages. It is read as it was written, since its digest covers those. */
const upcasters = [<Payload>(payload: Payload) => payload];

const modelEvents = {
  ModelRequested: eventType(
    z.object({
      model: z.string(),
      step: z.int(),
      attempt: z.int(),
      repeats: z.int(),
      bytes: z.int(),
      promptUsd,
      /** The tools that the request offers only so that the model can read what was left out. */
      readers: z.array(z.string()).optional(),
      /** How many images and PDFs the request holds as they are. */
      files: z.int().optional(),
      /** How many of those Perdure could not open. */
      unreadableFiles: z.int().optional(),
      /** Set if no worker awaits the response: when its cost is estimated, unless its outcome is logged by then. */
      abandonAt: z.number().optional(),
    }),
    requestContentSchema,
    {
      says: ({ model, step }) => `The model ${model} was asked for step ${step}.`,
      upcasters,
      derived: true,
      unsearched: true,
      routine: true,
      endsStep: true,
      housekeeping: true,
    },
  ),
  ModelReplied: eventType(
    z.object({
      request,
      model: z.string(),
      step: callRequest.step,
      finish: finishSchema,
      hasText: z.boolean(),
      nonAnswer: nonAnswerSchema.optional(),
      tools: callRequest.tools,
      usage: usageSchema,
      /** Set if the reply came with the messages of a caller of the gateway, and not from a model. */
      reported: z.literal(true).optional(),
      /** The keyed digests by which the gateway knows a request that continues from this reply. */
      continuedBy: z.array(z.string()).optional(),
    }),
    replySchema,
    {
      says({ tools, nonAnswer, reported }) {
        const model = reported ? "The caller reported that a model" : "The model";
        if (tools.length > 0) return `${model} asked for ${toolNames(tools)}.`;
        return `${model} replied${nonAnswer ? ", with neither an answer nor a call" : ""}.`;
      },
      requestsCalls: true,
      routine: true,
      modelCan: "search",
      checkpoint: ({ tools, nonAnswer }) => tools.length === 0 && !nonAnswer && { label: "Replied" },
    },
  ),
  ModelFailed: eventType(
    z.object({
      request,
      model: z.string(),
      kind: failureKindSchema,
      status: z.int().nullable(),
      /** Which of the agent's models is tried next, and when. It is null if there is no retry. */
      retry: retrySchema.nullable(),
      /** Set when the same model is retried with this change to the request. */
      remedy: remedySchema.optional(),
      /** How many tokens the server read, if it truncated the prompt and still replied. */
      readTokens: z.number().optional(),
      /** Absent if the request was rejected before it cost anything. */
      usage: usageSchema.optional(),
    }),
    explanation.extend({ sent }),
    {
      says: ({ model, kind, retry }) =>
        `The model ${model} ${MODEL_FAILURES[kind]}${retry ? ", and another request follows" : ""}.`,
      quotedInState: true,
      logLevel: "warn",
    },
  ),
};

const billingEvents = {
  /** Logged instead of a model request. The task tries again at `until`, or when it is resumed. */
  SpendCapReached: eventType(capSchema.extend({ until: z.number() }), noContent, {
    says: ({ agent, period }) => `The spend cap on ${agent ?? "all agents"} was reached for this ${period}.`,
    logLevel: "warn",
  }),
  /** Bills a request whose response was not used, because the task was cancelled or its worker stopped. */
  ModelAbandoned: eventType(z.object({ request: z.int(), model: z.string(), usage: usageSchema }), noContent, {
    says: ({ model }) => `A request to the model ${model} was paid for, and its reply was not used.`,
  }),
};

const contextEvents = {
  /** Lists the tools whose deployed schema differs from the task's agent version. Later requests show these instead. */
  ToolsUpdated: eventType(
    z.object({ agentVersion: z.string() }),
    z.object({ tools: z.array(z.object({ name: z.string(), description: z.string(), parameters: jsonObject })) }),
    {
      says: () => "A deploy changed the tools that the model is shown.",
      derived: true,
    },
  ),
  /** The tools that a server has for the task's account, of those `names`. They hold from the step after `step`. */
  ToolsListed: eventType(
    z.object({
      server: z.string(),
      names: z.array(z.string()),
      agentVersion: z.string(),
      step: z.int(),
      /** The agent's names, and those in the server's `tools`, that stand for no tool of the account. */
      lacked: z.array(z.string()),
      strayRules: z.array(z.string()),
      unusable: z.int(),
    }),
    z.object({ tools: z.array(toolSpecSchema), leftOut: z.array(z.string()), strayRules: z.array(z.string()) }),
    {
      says: ({ server, lacked, strayRules, unusable }) =>
        [
          `The MCP server ${server} listed the tools of the task's account.`,
          lacked.length > 0 && `It lacks ${lacked.join(", ")}.`,
          strayRules.length > 0 && `The config has rules for ${strayRules.join(", ")}, which it lacks.`,
          unusable > 0 && `${counted(unusable, "tool")} cannot be used.`,
        ]
          .filter(Boolean)
          .join(" "),
      redactedWhenShown: true,
      unsearched: true,
    },
  ),
  /** The intent to have the previous request's messages summarised, up to the index `upTo`. */
  SummaryRequested: eventType(
    z.object({ model: z.string(), attempt: z.int(), upTo: z.int(), bytes: z.int(), promptUsd }),
    requestContentSchema,
    {
      says: () => "The model was asked to summarise earlier turns.",
      upcasters,
      derived: true,
      unsearched: true,
      housekeeping: true,
    },
  ),
  SummaryWritten: eventType(
    z.object({ request: z.int(), model: z.string(), usage: usageSchema }),
    z.object({ text: z.string(), sent }),
    {
      says: () => "The model summarised earlier turns.",
      modelCan: "read",
    },
  ),
};

/** Points at the payloads of the earlier calls that a stage is shown. `count` includes those that are not listed. */
const earlierCallsSchema = z.object({
  listed: z.array(
    z.object({
      id: z.string(),
      tool: z.string().nullable(),
      index: z.int(),
      requestRevision: z.int(),
      editRevision: z.int().nullable(),
      outcomeRevision: z.int().nullable(),
    }),
  ),
  count: z.int(),
});

export type EarlierCalls = z.infer<typeof earlierCallsSchema>;

const stageEvents = {
  StageStarted: eventType(
    z.object({
      stage: z.string(),
      attempt: z.int(),
      mayRestart: z.boolean(),
      steps: z.int().nullable(),
      answers: z.int(),
      earlierCalls: earlierCallsSchema.optional(),
    }),
    noContent,
    {
      says: ({ stage, attempt }) => `The stage ${stage} began${attempt > 1 ? " again" : ""}.`,
      checkpoint: ({ stage }) => ({ label: `Before stage ${stage}`, before: true }),
    },
  ),
  /** `output` is the revision of the reply, or of the result that was read from it. */
  StageCompleted: eventType(z.object({ stage: z.string(), output: z.int(), next: z.string().nullable() }), noContent, {
    says: ({ stage }) => `The stage ${stage} completed.`,
  }),
  StageFailed: eventType(z.object({ stage: z.string(), cause: failureCauseSchema }), explanation, {
    says: ({ stage, cause }) => `The stage ${stage} failed, because ${TROUBLES[cause]}.`,
    quotedInState: true,
    modelCan: "read",
    logLevel: "warn",
  }),
};

const verificationEvents = {
  /** The answer matches its schema and passes the checks in code. `next` is the stage that is to follow. */
  AnswerChecked: eventType(
    z.object({ output: z.int(), reviewer: z.string().nullable(), next: z.string().nullable() }),
    z.object({ result: json }).nullable(),
    {
      says: () => "The answer passed the checks in code.",
      minor: true,
      modelCan: "read",
    },
  ),
  VerificationPassed: eventType(z.object({}), noContent, {
    says: () => "The answer passed verification.",
    checkpoint: () => ({ label: "Verification passed" }),
  }),
  /** `by` names what rejected the answer: `schema`, `check <name>`, `next` or `reviewer`. */
  VerificationFailed: eventType(z.object({ by: z.string() }), explanation, {
    says: ({ by }) => `The ${by === "next" ? "choice of the next stage" : by} rejected the answer.`,
    quotedInState: true,
    modelCan: "read",
  }),
};

export const planChangeSchema = z.strictObject({
  phase: z.string().max(100).optional().describe("What the task is doing now, in a few words."),
  steps: z
    .array(
      z.strictObject({
        id: z.string().regex(/^[\w.-]{1,40}$/),
        title: z.string().min(1).max(300).optional(),
        status: z.enum(["pending", "running", "done"]).optional(),
        after: z.array(z.string()).max(20).optional().describe("Ids of the steps that must be done first."),
      }),
    )
    .optional()
    .describe("New steps, and the fields to change in existing ones."),
  remove: z.array(z.string()).optional(),
});

export type PlanChange = z.infer<typeof planChangeSchema>;

const workingStateEvents = {
  /** `done` counts the steps that this change finished. */
  PlanUpdated: eventType(z.object({ done: z.int() }), planChangeSchema, {
    says: () => "The model updated its plan.",
    minor: true,
    quotedInState: true,
    checkpoint: ({ done }) => done > 0 && { label: "Plan step done" },
  }),
  /** `source` is the call that confirms a finding, and null for a hypothesis. The texts are in the same order. */
  FindingsUpdated: eventType(
    z.object({
      added: z.array(z.object({ id: z.string(), source: z.object({ call: z.string(), tool: z.string() }).nullable() })),
      dropped: z.array(z.string()),
    }),
    z.object({ texts: z.array(z.string()) }),
    {
      says: () => "The model updated its findings.",
      minor: true,
      quotedInState: true,
    },
  ),
  StateUpdated: eventType(
    z.object({ fields: z.array(z.object({ name: z.string(), update: updateRuleSchema })) }),
    z.object({ values: jsonObject }),
    {
      says: () => "The model updated the task's state.",
      minor: true,
      quotedInState: true,
    },
  ),
};

export const agentTaskEvents = {
  ...modelEvents,
  ...contextEvents,
  ...stageEvents,
  ...verificationEvents,
  ...workingStateEvents,
  ...billingEvents,
  ConversationClosed: eventType(z.object({ cause: z.enum(["request", "idle"]) }), noContent, {
    says: ({ cause }, who) =>
      cause === "idle" ? "The conversation closed, because it was idle." : `${who} closed the conversation.`,
  }),
  /** The task began while an MCP server was down. It moves to this version, which adds that server's tools and caps. */
  AgentVersionResolved: eventType(z.object({ agentVersion: z.string(), caps: budgetSchema.shape.caps }), noContent, {
    says: () => "The task got the tools of a server that had been away.",
  }),
};
