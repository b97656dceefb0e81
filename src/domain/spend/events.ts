import { z } from "zod";
import { usageSchema } from "../agent/usage.ts";
import { eventType, noContent } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";

/** Each process writes a stream of its own, so that none waits for another. */
export const embeddingStream = (id: string): string => `${STREAM_PREFIX}embedding-${id}`;

/** Spending that belongs to no task. */
export const spendEvents = {
  /** Records one request to the embedder, answered or not, and the agent that pays for it. */
  EmbeddingBilled: eventType(z.object({ agent: z.string(), model: z.string(), usage: usageSchema }), noContent, {
    says: ({ agent }) => `An embedding was billed to the agent ${agent}.`,
  }),
};
