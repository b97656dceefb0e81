import { z } from "zod";
import { json } from "../core/json.ts";
import { type EventIn, eventType, type NewEvent, noContent } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";

export const MEMORY_KINDS = ["EPISODE", "FACT", "PREFERENCE", "PROCEDURE"] as const;
export type MemoryKind = (typeof MEMORY_KINDS)[number];

/** Whose a memory is: `agent:<name>` or `space:<name>`, about one subject or none. */
const scopeSchema = z.object({ owner: z.string(), subjectRef: z.string().nullable() });
export type MemoryScope = z.infer<typeof scopeSchema>;

export const eventRefSchema = z.object({ stream: z.string(), revision: z.int() });

/** A version is named by the revision that stored it. */
const ofVersion = z.object({ version: z.int() });

export const memoryEvents = {
  MemoryStored: eventType(
    scopeSchema.extend({
      kind: z.enum(MEMORY_KINDS),
      /** Its own key, whose destruction is what forgets it. */
      keyId: z.string(),
      keyed: z.boolean(),
      supersedes: z.int().nullable(),
      /** It is about an earlier time than the version that holds, so it is history from the start. */
      outdated: z.boolean(),
      importance: z.number(),
      occurredAt: z.number(),
      expiresAt: z.number().nullable(),
      /** Null when a caller gave it, and this event is its source. */
      source: eventRefSchema.nullable(),
      /** For what a model drew from episodes: whether it named `source` as the only one that it drew on. */
      cited: z.boolean().optional(),
      /** It is the version that it supersedes, with another text. */
      corrects: z.literal(true).optional(),
      /** Its place among those stored with it. */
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
    { unsearched: true, restricted: { permission: "recall", what: "The content of a memory" } },
  ),
  MemoryRaised: eventType(ofVersion.extend({ importance: z.number() }), noContent),
  /** An episode has been given to that task to draw facts from. */
  MemoryStudied: eventType(ofVersion.extend({ task: z.string() }), noContent),
  MemoryArchived: eventType(
    ofVersion.extend({ reason: z.enum(["expired", "unused", "merged", "compressed"]), into: z.string().nullable() }),
    noContent,
  ),
  /** It is the only thing but an erasure that excuses the absence of this key. */
  MemoryForgotten: eventType(ofVersion.extend({ keyId: z.string() }), noContent, { destroysKey: true }),
};
export type NewMemoryEvent = NewEvent<typeof memoryEvents>;
export type MemoryEvent = EventIn<typeof memoryEvents>;
type Stored = Extract<NewMemoryEvent, { type: "MemoryStored" }>;
export type MemoryData = Stored["data"];
export type MemoryContent = Stored["content"];

const TALLIES = ["expired", "merged", "raised", "archived", "studied", "compressed"] as const;
export type Tally = Record<(typeof TALLIES)[number], number>;

export const consolidationEvents = {
  ConsolidationStarted: eventType(z.object({}), noContent),
  /** `tasks` are those that it started for a model's part of the work. */
  ConsolidationFinished: eventType(
    z.object({ tally: z.record(z.enum(TALLIES), z.int()), tasks: z.array(z.string()) }),
    noContent,
  ),
};

export const memoryStream = (name: string): string => `${STREAM_PREFIX}memory-${name}`;

export const consolidationStream = (agent: string): string => `${STREAM_PREFIX}consolidation-${agent}`;
