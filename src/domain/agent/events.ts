import { z } from "zod";
import { json, jsonObject } from "../core/json.ts";
import { eventType, noContent } from "../log/event-type.ts";
import { failureCauseSchema } from "../task/events.ts";
import { updateRuleSchema } from "./definition.ts";
import { spliceSchema } from "./splice.ts";
import { usageSchema } from "./usage.ts";

const finishSchema = z.enum(["stop", "length", "refusal"]);
export type Finish = z.infer<typeof finishSchema>;

/** Why a reply that asks for no call is no answer either. */
const nonAnswerSchema = z.enum(["blank", "writtenCall"]);
export type NonAnswer = z.infer<typeof nonAnswerSchema>;

const replySchema = z.object({
  text: z.string(),
  /** As the model wrote them, valid or not. `extra` holds the provider's own fields on the call. */
  calls: z.array(
    z.object({ name: z.string(), arguments: z.string(), providerId: z.string(), extra: jsonObject.optional() }),
  ),
  /** The provider's own fields on the message, such as `reasoning_content`, which it may want back. */
  extra: jsonObject.optional(),
  /** Reasoning that came mixed into the text. */
  thinking: z.string().optional(),
});
export type Reply = z.infer<typeof replySchema>;

/** `unreachable` is waited for, `transient` is retried, `overflow` is made shorter, and `refused` will not mend by itself. */
const failureKindSchema = z.enum(["unreachable", "transient", "overflow", "refused"]);
export type FailureKind = z.infer<typeof failureKindSchema>;

/** Fields that some providers refuse an earlier turn without. */
export const DEMANDED_FIELDS = ["thought_signature", "reasoning_content"] as const;
export type DemandedField = (typeof DEMANDED_FIELDS)[number];

/** What may get a refused request accepted: making it shorter, no `response_format`, or a placeholder for the field that it lacks. */
const remedySchema = z.enum(["shorten", "dropFormat", ...DEMANDED_FIELDS]);
export type Remedy = z.infer<typeof remedySchema>;

/** The revision of the `ModelRequested` or `SummaryRequested` event that this answers. */
const request = z.int();

/** What the prompt is estimated to cost, or null without a price. A request that lacks it is booked only if it is answered. */
export const promptUsd = z.number().nullable().optional();

export const requestContentSchema = z.object({ splice: spliceSchema, digest: z.string() });

export const modelEvents = {
  ModelRequested: eventType(
    z.object({
      model: z.string(),
      step: z.int(),
      attempt: z.int(),
      repeats: z.int(),
      bytes: z.int(),
      promptUsd,
      /** The tools that it offers only for reading what it leaves out. */
      readers: z.array(z.string()).optional(),
    }),
    requestContentSchema,
  ),
  ModelReplied: eventType(
    z.object({
      request,
      model: z.string(),
      step: z.int(),
      finish: finishSchema,
      hasText: z.boolean(),
      nonAnswer: nonAnswerSchema.optional(),
      /** One entry a call. A name that the agent has no tool for is the model's own text, so it is null here. */
      tools: z.array(z.string().nullable()),
      usage: usageSchema,
    }),
    replySchema,
  ),
  ModelFailed: eventType(
    z.object({
      request,
      model: z.string(),
      kind: failureKindSchema,
      status: z.int().nullable(),
      /** Which of the agent's models is tried next, and when. Null when none is. */
      retry: z.object({ choice: z.int(), inMs: z.int() }).nullable(),
      /** Set when the next try is the same model's, with this change. */
      remedy: remedySchema.optional(),
      /** Set when the server cut the prompt short, and answered: how much it read. */
      readTokens: z.number().optional(),
      /** Unless the request was turned away before any work. */
      usage: usageSchema.optional(),
    }),
    z.object({ message: z.string() }),
  ),
};

export const contextEvents = {
  /** The tools whose deployed input is not that of the task's agent version. Requests show these from here on. */
  ToolsUpdated: eventType(
    z.object({ agentVersion: z.string() }),
    z.object({ tools: z.array(z.object({ name: z.string(), description: z.string(), parameters: jsonObject })) }),
  ),
  /** The intent to have the previous request's messages summarised, up to the index `upTo`. */
  SummaryRequested: eventType(
    z.object({ model: z.string(), attempt: z.int(), upTo: z.int(), bytes: z.int(), promptUsd }),
    requestContentSchema,
  ),
  SummaryWritten: eventType(
    z.object({ request: z.int(), model: z.string(), usage: usageSchema }),
    z.object({ text: z.string() }),
  ),
};

export const conversationEvents = {
  MessageReceived: eventType(
    /** `key` is derived from the sender and the idempotency key. `delivered`: it came by webhook. */
    z.object({
      key: z.string().nullable(),
      delivered: z.literal(true).optional(),
      /** The revision of the question that it answers, if its sender named one. */
      question: z.int().optional(),
    }),
    z.object({ text: z.string() }),
  ),
  ConversationClosed: eventType(z.object({ cause: z.enum(["request", "idle"]) }), noContent),
};

/** Where the payloads are of the calls that a stage is shown, and how many such calls there were. */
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

export const stageEvents = {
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
  ),
  /** `output` is the revision of the reply, or of the result that was read from it. */
  StageCompleted: eventType(z.object({ stage: z.string(), output: z.int(), next: z.string().nullable() }), noContent),
  StageFailed: eventType(z.object({ stage: z.string(), cause: failureCauseSchema }), z.object({ message: z.string() })),
};

export const verificationEvents = {
  /** The answer matches its schema and passes the checks in code. `next` is the stage that is to follow. */
  AnswerChecked: eventType(
    z.object({ output: z.int(), reviewer: z.string().nullable(), next: z.string().nullable() }),
    z.object({ result: json }).nullable(),
  ),
  VerificationPassed: eventType(z.object({}), noContent),
  /** `by` is `schema`, `check <name>`, `next` or `reviewer`. */
  VerificationFailed: eventType(z.object({ by: z.string() }), z.object({ message: z.string() })),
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

export const workingEvents = {
  /** `done` counts the steps that this change finished. */
  PlanUpdated: eventType(z.object({ done: z.int() }), planChangeSchema),
  /** `source` is the call that confirms a finding, and null for a hypothesis. The texts are in the same order. */
  FindingsUpdated: eventType(
    z.object({
      added: z.array(z.object({ id: z.string(), source: z.object({ call: z.string(), tool: z.string() }).nullable() })),
      dropped: z.array(z.string()),
    }),
    z.object({ texts: z.array(z.string()) }),
  ),
  StateUpdated: eventType(
    z.object({ fields: z.array(z.object({ name: z.string(), update: updateRuleSchema })) }),
    z.object({ values: jsonObject }),
  ),
};
