import { z } from "zod";
import type { Actor } from "../core/actor.ts";
import type { Instant } from "../core/time.ts";

export interface Payload {
  data: unknown;
  /** Null when the event has none, or it was erased or not asked for. */
  content: unknown;
}

/**
 * Brings a payload from one version to the next. It may add to `content` but never moves or changes what is there,
 * because logged model requests point into it by path.
 */
export type Upcaster = (payload: Payload) => Payload;

export interface EventType<Data extends z.ZodType = z.ZodType, Content extends z.ZodType = z.ZodType> {
  data: Data;
  content: Content;
  /** One for each past version, oldest first, so the current version is their count plus one. */
  upcasters: Upcaster[];
}

export type Catalog = Record<string, EventType>;

export const noContent = z.null();

export function eventType<Data extends z.ZodType, Content extends z.ZodType>(
  data: Data,
  content: Content,
  upcasters: Upcaster[] = [],
): EventType<Data, Content> {
  return { data, content, upcasters };
}

/** An event that has been decided and has no place in a stream yet. */
export type NewEvent<C extends Catalog> = {
  [Type in keyof C & string]: { type: Type; data: z.infer<C[Type]["data"]>; content: z.infer<C[Type]["content"]> };
}[keyof C & string];

/** An event in its stream. A fold must give the same decisions with `content` as without it. */
export type EventIn<C extends Catalog> = {
  [Type in keyof C & string]: {
    type: Type;
    data: z.infer<C[Type]["data"]>;
    content: z.infer<C[Type]["content"]> | null;
    revision: number;
    at: Instant;
    actor: Actor;
  };
}[keyof C & string];

/** The log holds something that a later release wrote. The reader lets go rather than guess. */
export class UnknownEventError extends Error {
  override readonly name = "UnknownEventError";

  constructor(what: string) {
    super(`This release cannot read ${what}. Upgrade Perdure.`);
  }
}

export function currentVersion(type: EventType): number {
  return type.upcasters.length + 1;
}

/** Brings a stored payload to the current version of its type, and checks it. */
export function readPayload(catalog: Catalog, name: string, version: number, stored: Payload): Payload {
  const type = Object.hasOwn(catalog, name) ? catalog[name] : undefined;
  if (!type || version > currentVersion(type)) throw new UnknownEventError(`version ${version} of the event ${name}`);
  const { data, content } = type.upcasters.slice(version - 1).reduce((payload, upcast) => upcast(payload), stored);
  return { data: type.data.parse(data), content: content === null ? null : type.content.parse(content) };
}
