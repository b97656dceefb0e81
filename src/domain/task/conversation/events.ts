import { z } from "zod";
import { eventType, noContent } from "../../log/event-type.ts";

export const conversationEvents = {
  MessageReceived: eventType(
    /** `key` is derived from the sender and the idempotency key. */
    z.object({ key: z.string().nullable() }),
    z.object({ text: z.string() }),
  ),
  ConversationClosed: eventType(z.object({ cause: z.enum(["request", "idle"]) }), noContent),
};
