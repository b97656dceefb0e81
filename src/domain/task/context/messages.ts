import type { EventOf } from "../events.ts";

export interface Message {
  revision: number;
  bytes: number;
  /** How many replies came before it. */
  step: number;
}

/** The messages that a request can show again, once a summary or a new stage has taken the place of their turns. */
export interface Messages {
  /** Oldest first. */
  latest: readonly Message[];
  /** How many came before those. */
  earlier: number;
}

export const NO_MESSAGES: Messages = { latest: [], earlier: 0 };

/** Logged requests point at these messages, so no release may keep fewer. */
const KEPT_MIN = 10;
const KEPT_MAX = 1000;
const KEPT_BYTES = 1024 * 1024;

export function withMessage(
  { latest, earlier }: Messages,
  { revision, content }: EventOf<"MessageReceived">,
  step: number,
): Messages {
  const kept = [...latest, { revision, step, bytes: Buffer.byteLength(content?.text ?? "") }];
  let bytes = kept.reduce((sum, message) => sum + message.bytes, 0);
  while (kept.length > KEPT_MAX || (kept.length > KEPT_MIN && bytes > KEPT_BYTES)) bytes -= kept.shift()?.bytes ?? 0;
  return { latest: kept, earlier: earlier + latest.length + 1 - kept.length };
}
