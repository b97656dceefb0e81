import { z } from "zod";
import { jsonObject } from "../../domain/core/json.ts";
import type { SdkModel } from "../ai-sdk/model.ts";
import { isSdkModel } from "../ai-sdk/model.ts";
import { PROVIDERS } from "../ai-sdk/providers.ts";
import { code, count, section, timeout } from "../core/config-fields.ts";
import { headersOrRefs, secretOrRef } from "../core/credential-refs.ts";
import type { Complete } from "../providers/endpoint.ts";

const amount = z.number().min(0);

const priceSchema = section({
  input: amount.optional(),
  output: amount.optional(),
  cachedInput: amount.optional(),
  cacheWrite: amount.optional(),
  minute: amount.optional(),
}).transform(({ input, output, ...rest }, context) => {
  for (const [key, given] of Object.entries({ input, output })) {
    if (given === undefined && rest.minute === undefined)
      context.addIssue({ code: "custom", path: [key], message: "this is required" });
  }
  return { input: input ?? 0, output: output ?? 0, ...rest };
});

const MEDIA_TYPES: Record<string, string> = { image: "image/*", pdf: "application/pdf", text: "text/*" };

const acceptedType = z
  .string()
  .trim()
  .toLowerCase()
  .transform((name) => MEDIA_TYPES[name.replace(/s$/, "")] ?? name)
  .refine(
    (type) => /^(image|text)\/(\*|[\w.+-]+)$|^application\/pdf$/.test(type),
    'expected "image", "pdf" or a type such as "image/png". Audio goes to an agent\'s transcriber',
  );

export const modelSchema = section({
  provider: z.enum(PROVIDERS).default("openai"),
  model: z.string().min(1).optional(),
  baseUrl: z.string().optional(),
  apiKey: secretOrRef.optional(),
  headers: headersOrRefs,
  stream: z.boolean().default(true),
  contextTokens: count.optional(),
  accepts: z.array(acceptedType).optional(),
  price: priceSchema.optional(),
  params: z.record(z.string(), z.json()).default({}),
  timeout: timeout.prefault("10m"),
  retries: z.int().min(0).default(4),
  concurrency: count.max(10_000).optional(),
  fallback: z.string().optional(),
  use: z.custom<SdkModel>(isSdkModel, 'expected a language model of the AI SDK, such as bedrock("…")').optional(),
  complete: code<Complete>().optional(),
  script: z
    .array(z.union([z.string(), z.record(z.string(), jsonObject)]))
    .min(1)
    .optional(),
});

export type ModelEntry = z.output<typeof modelSchema>;
