import { z } from "zod";
import { ROLES } from "../../domain/access.ts";
import { RESERVED_ACTOR } from "../../domain/actor.ts";
import { DEFAULT_PREAMBLE } from "../../domain/prompt/system-message.ts";
import type { Complete } from "../model/endpoint.ts";
import { code, duration, named, section, timeout } from "./fields.ts";
import { toolSchema } from "./tool-schema.ts";

const KIB = 1024;
const MIB = 1024 * KIB;
const count = z.int().min(1);
const price = z.number().min(0);
const secret = z
  .string()
  .trim()
  .regex(/^[\x20-\x7e]*$/, "a secret may hold only printable ASCII");

const modelSchema = section({
  model: z.string().min(1).optional(),
  baseUrl: z.string().optional(),
  apiKey: secret.optional(),
  headers: z.record(z.string(), secret).default({}),
  stream: z.boolean().default(true),
  contextTokens: count.optional(),
  price: section({ input: price, output: price, cachedInput: price.optional() }).optional(),
  params: z.record(z.string(), z.json()).default({}),
  timeout: timeout.prefault("10m"),
  retries: z.int().min(0).default(4),
  concurrency: count.max(10_000).optional(),
  fallback: z.string().optional(),
  complete: code<Complete>().optional(),
});

const agentSchema = section({
  instructions: z.string().min(1),
  model: z.string().default("default"),
  tools: z.array(z.string()).default([]),
  budget: section({
    steps: count.max(2 ** 31 - 1).default(50),
    tokens: count.optional(),
    usd: z.number().positive().optional(),
    seconds: count.max(2 ** 31 - 1).optional(),
    calls: z.record(z.string(), z.int().min(0)).default({}),
  }).prefault({}),
  preamble: z.string().default(DEFAULT_PREAMBLE),
  persona: z.string().optional(),
  maxRepeats: z.int().min(2).default(5),
  idleTimeout: duration.prefault("30d"),
});

const tokenSchema = section({
  token: secret.min(1),
  actor: z
    .string()
    .min(1)
    .max(200)
    .refine((name) => !RESERVED_ACTOR.test(name), "names that begin worker:, subject: or perdure: are reserved"),
  roles: z.array(z.enum(ROLES)).min(1),
  relay: z.boolean().default(false),
  subject: z.string().min(1).optional(),
  agents: z.array(z.string()).optional(),
});

export const configSchema = section({
  models: named(modelSchema).default({}),
  tools: named(toolSchema).default({}),
  agents: named(agentSchema).default({}),
  auth: section({ tokens: z.array(tokenSchema).min(1) }).optional(),
  server: section({
    origins: z
      .array(
        z
          .string()
          .refine((text) => URL.parse(text)?.origin === text, 'expected an origin such as "https://app.example"'),
      )
      .default([]),
  }).prefault({}),
  worker: section({
    concurrency: count.default(500),
    lease: timeout.refine((ms) => ms >= 500, "a lease must be at least 500ms").prefault("15s"),
    drainTimeout: timeout.prefault("20s"),
  }).prefault({}),
  limits: section({
    requestBytes: count.default(8 * MIB),
    queryDepth: count.default(12),
    queryTokens: count.default(10_000),
    pageSize: count.default(1000),
    rowsPerRequest: count.default(100_000),
    jsonDepth: count.max(1000).default(64),
    toolResultBytes: count.default(16 * MIB),
    toolResultShownBytes: count.default(32 * KIB),
    subscriptionsPerConnection: count.default(100),
    requestsPerSecond: count.default(2000),
  }).prefault({}),
});

export type Settings = z.output<typeof configSchema>;
export type ModelEntry = Settings["models"][string];
export type AgentEntry = Settings["agents"][string];
