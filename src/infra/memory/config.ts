import { z } from "zod";
import { cronSchema } from "../../domain/core/cron.ts";
import { duration } from "../../domain/core/time.ts";
import { timeZoneSchema } from "../../domain/core/zone.ts";
import { code, count, headers, named, secret, section, switchable } from "../config/fields.ts";

const consolidateSchema = section({
  cron: cronSchema.default("0 3 * * *"),
  archiveAfter: duration.prefault("90d"),
  useModel: z.boolean().default(false),
});

export const agentMemorySchema = section({
  tokens: z.int().min(0).default(4000),
  tools: z.boolean().default(true),
  episodes: z.boolean().default(true),
  extract: z.boolean().default(false),
  model: z.string().optional(),
  space: z.string().optional(),
  consolidate: switchable(consolidateSchema).prefault(true),
});

const agentNames = z.array(z.string()).default([]);

export const memorySchema = section({
  spaces: named(section({ read: agentNames, write: agentNames })).default({}),
  timeZone: timeZoneSchema.default("UTC"),
  embedder: section({
    model: z.string().min(1),
    dimensions: count.optional(),
    price: section({ input: z.number().min(0) }).optional(),
    baseUrl: z.string().optional(),
    apiKey: secret.optional(),
    headers,
    embed: code<(texts: string[], options: { signal: AbortSignal }) => number[][] | Promise<number[][]>>().optional(),
  }).optional(),
});
