import { z } from "zod";
import { jsonObject } from "../../json.ts";
import { eventType } from "../../log/event-type.ts";
import { spliceSchema } from "../../prompt/splice.ts";

export const usageSchema = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cachedTokens: z.number(),
  costUsd: z.number().nullable(),
  estimated: z.boolean(),
});
export type ReplyUsage = z.infer<typeof usageSchema>;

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
