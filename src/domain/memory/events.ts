import { z } from "zod";
import { json } from "../core/json.ts";
import { type EventIn, eventType, type NewEvent, noContent } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";

export const MEMORY_KINDS = ["EPISODE", "FACT", "PREFERENCE", "PROCEDURE"] as const;
export type MemoryKind = (typeof MEMORY_KINDS)[number];

/** A memory belongs to an owner, `agent:<name>` or `space:<name>`, and is about one subject or none. */
const scopeSchema = z.object({ owner: z.string(), subjectRef: z.string().nullable() });
export type MemoryScope = z.infer<typeof scopeSchema>;

export const eventRefSchema = z.object({ stream: z.string(), revision: z.int() });

/** A version is named by the revision that stored it. */
const ofVersion = z.object({ version: z.int() });

export const memoryEvents = {
  MemoryStored: eventType(
    scopeSchema.extend({
      kind: z.enum(MEMORY_KINDS),
      /** Each version has its own encryption key, and is forgotten by destroying that key. */
      keyId: z.string(),
      keyed: z.boolean(),
      supersedes: z.int().nullable(),
      /** Whether it is about an earlier time than the current version, and so is superseded from the start. */
      outdated: z.boolean(),
      importance: z.number(),
      occurredAt: z.number(),
      expiresAt: z.number().nullable(),
      /** The event that the memory comes from. It is null if a caller stored the memory directly. */
      source: eventRefSchema.nullable(),
      /** For a memory that a model drew from episodes, whether the model named `source` as its only source. */
      cited: z.boolean().optional(),
      /** Set if this is a correction of the text of the version that it supersedes. */
      corrects: z.literal(true).optional(),
      /** Its position among the memories that were stored together. */
      index: z.int(),
      /** Derived from an idempotency key. */
      token: z.string().nullable(),
    }),
    z.object({
      text: z.string(),
      key: z.string().nullable(),
      speaker: z.string().nullable(),
      thread: z.string().nullable(),
      entities: z.array(z.string()),
      metadata: json,
    }),
    {
      says: ({ corrects }, who) => `${who} ${corrects ? "corrected" : "stored"} a memory.`,
      unsearched: true,
      restricted: { permission: "recall", what: "The content of a memory" },
    },
  ),
  MemoryRaised: eventType(ofVersion.extend({ importance: z.number() }), noContent, {
    says: () => "A memory became more important.",
  }),
  /** An episode has been given to the helper `task`, which draws facts from it. */
  MemoryStudied: eventType(ofVersion.extend({ task: z.string() }), noContent, {
    says: () => "A helper began to draw facts from an episode.",
  }),
  MemoryArchived: eventType(
    ofVersion.extend({ reason: z.enum(["expired", "unused", "merged", "compressed"]), into: z.string().nullable() }),
    noContent,
    { says: ({ reason }) => `A memory was archived as ${reason}.` },
  ),
  /** Only this event or an erasure makes it legitimate for the version's key to be missing. */
  MemoryForgotten: eventType(ofVersion.extend({ keyId: z.string() }), noContent, {
    says: (_, who) => `${who} had a memory forgotten.`,
    destroysKey: true,
  }),
};
export type NewMemoryEvent = NewEvent<typeof memoryEvents>;
export type MemoryEvent = EventIn<typeof memoryEvents>;
type Stored = Extract<NewMemoryEvent, { type: "MemoryStored" }>;
export type MemoryData = Stored["data"];
export type MemoryContent = Stored["content"];

const TALLIES = ["expired", "merged", "raised", "archived", "studied", "compressed"] as const;
export type Tally = Record<(typeof TALLIES)[number], number>;

export const consolidationEvents = {
  ConsolidationStarted: eventType(z.object({}), noContent, { says: () => "A consolidation of memory began." }),
  /** `tasks` are the helper tasks that the consolidation started for the work that needs a model. */
  ConsolidationFinished: eventType(
    z.object({ tally: z.record(z.enum(TALLIES), z.int()), tasks: z.array(z.string()) }),
    noContent,
    { says: () => "The consolidation of memory finished." },
  ),
};

export const memoryStream = (name: string): string => `${STREAM_PREFIX}memory-${name}`;

export const consolidationStream = (agent: string): string => `${STREAM_PREFIX}consolidation-${agent}`;
