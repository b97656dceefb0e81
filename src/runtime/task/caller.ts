import { type Actor, subjectActorId } from "../../domain/core/actor.ts";
import { nameFor, type Owner } from "../../domain/log/owner.ts";
import { isSubject } from "../log/keyring.ts";

export interface Caller {
  actor: Actor;
  /** Set when the caller is an end user. */
  subject?: string;
}

/** The caller as the log may name it: a task's subject appears only by reference, also as an actor. */
export function actorFor({ actor, subject: own }: Caller, subject: Owner | null): Actor {
  if (!isSubject(subject)) return actor;
  const hidden = subjectActorId(subject.ref);
  return {
    ...actor,
    ...(((own === subject.name && !actor.onBehalfOf) || actor.id === subject.name) && { id: hidden }),
    ...(actor.onBehalfOf === subject.name && { onBehalfOf: hidden }),
  };
}

/** What a signal is matched by. Its name is a caller's text, and so is not in an event's data. */
export function signalName(owner: Owner | null, name: string): string {
  return nameFor(owner, "signal", name);
}

/** An idempotency key belongs to its sender and its owner, so nobody can probe or block another's. */
export function idempotencyName(caller: Caller, owner: Owner | null, key: string): string {
  return nameFor(owner, ...idempotencyParts(caller, owner, key));
}

export function idempotencyParts(caller: Caller, owner: Owner | null, key: string): (string | null)[] {
  const { id, onBehalfOf = null } = actorFor(caller, owner);
  return ["idempotency", id, onBehalfOf, key];
}
