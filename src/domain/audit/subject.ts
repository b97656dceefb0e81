import { z } from "zod";
import { PerdureError } from "../core/errors.ts";
import { counted } from "../core/text.ts";
import type { Instant } from "../core/time.ts";
import { type EventIn, eventType, type NewEvent, noContent } from "../log/event-type.ts";
import type { Owned } from "../log/owner.ts";
import { namesIn } from "../log/streams.ts";

/** The events in the stream of an owner, which is a subject, a task with a key of its own, or a tenant. */
export const ownerEvents = {
  LegalHoldPlaced: eventType(z.object({}), z.object({ reason: z.string() }), {
    says: (_, who) => `${who} placed a legal hold.`,
  }),
  LegalHoldReleased: eventType(z.object({}), noContent, { says: (_, who) => `${who} released the legal hold.` }),
  /** From this event on, the owner's key may be missing. */
  ErasureRequested: eventType(z.object({ cause: z.enum(["request", "retention"]) }), noContent, {
    says: ({ cause }, who) =>
      cause === "retention" ? "The retention period ended, so an erasure began." : `${who} asked for an erasure.`,
  }),
  /** No process has the key any more. Read models and caches drop what they took from its content. */
  SubjectKeyDestroyed: eventType(z.object({ memories: z.int() }), noContent, {
    says: () => "The key of the erased text was destroyed.",
    broadcast: true,
  }),
  SubjectErased: eventType(z.object({ tasks: z.int() }), noContent, {
    says: ({ tasks }) => `The erasure of ${counted(tasks, "task")} was completed.`,
  }),
};
type NewOwnerEvent = NewEvent<typeof ownerEvents>;

export interface OwnerRecord {
  ref: string;
  held: boolean;
  requestedAt: Instant | null;
  keyDestroyed: boolean;
  completedAt: Instant | null;
  tasks: number;
  memories: number;
}

export function evolveOwner(
  before: OwnerRecord | undefined,
  event: EventIn<typeof ownerEvents>,
  stream: string,
): OwnerRecord {
  const record = before ?? {
    ref: namesIn(stream)[0],
    held: false,
    requestedAt: null,
    keyDestroyed: false,
    completedAt: null,
    tasks: 0,
    memories: 0,
  };
  switch (event.type) {
    case "LegalHoldPlaced":
    case "LegalHoldReleased":
      return { ...record, held: event.type === "LegalHoldPlaced" };
    case "ErasureRequested":
      return { ...record, requestedAt: event.at };
    case "SubjectKeyDestroyed":
      return { ...record, ...event.data, keyDestroyed: true };
    case "SubjectErased":
      return { ...record, ...event.data, completedAt: event.at };
  }
}

/** What an end user is told of a legal hold. The hold's own reason is not for them. */
export const KEPT_BY_LAW = "Your data must be kept for legal reasons, so it cannot be deleted for now.";

export function requestErasure(
  record: OwnerRecord | undefined,
  cause: "request" | "retention",
  byUser = false,
): NewOwnerEvent[] {
  if (record?.held)
    throw new PerdureError("CONFLICT", byUser ? KEPT_BY_LAW : "The subject is under a legal hold. Release that first.");
  return record?.requestedAt ? [] : [{ type: "ErasureRequested", data: { cause }, content: null }];
}

/** A null reason releases the hold. */
export function setHold(record: OwnerRecord | undefined, reason: string | null): NewOwnerEvent[] {
  if (reason === null) return record?.held ? [{ type: "LegalHoldReleased", data: {}, content: null }] : [];
  if (record?.requestedAt)
    throw new PerdureError("CONFLICT", "The subject's erasure has begun, and cannot be stopped.");
  return [{ type: "LegalHoldPlaced", data: {}, content: { reason } }];
}

export function noSuchSubject(isInTenant: boolean): PerdureError {
  const causes = isInTenant
    ? "it is not known, or has been erased"
    : "it is not known, has been erased, or is in a tenant that you did not name";
  return new PerdureError("NOT_FOUND", `Nothing is held on that subject: ${causes}.`);
}

/** The key whose destruction erases a task that has no subject. */
export function ownKeyOf({ id, subjectRef, keyRef }: Owned & { id: string }): string {
  if (keyRef) return keyRef;
  throw new PerdureError(
    "CONFLICT",
    subjectRef === null
      ? `Task ${id} was begun by release 0.1.0 with no subject. It has no key of its own, so it cannot be erased.`
      : `Task ${id} is encrypted under its subject's key. Erase the subject.`,
  );
}
