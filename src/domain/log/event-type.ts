import { z } from "zod";
import type { Permission } from "../core/access.ts";
import type { Actor } from "../core/actor.ts";
import type { Instant } from "../core/time.ts";

interface Payload {
  data: unknown;
  /** Null when the event has none, or it was erased or not asked for. */
  content: unknown;
}

/**
 * Converts a payload to the next version. It may add to `content` but must never move or change what is there, because
 * logged model requests point into it by path.
 */
type Upcaster = (payload: Payload) => Payload;

/** What the rest of Perdure needs to know of a type of event. Whoever needs a list of such types derives it from these. */
export interface EventTraits<Data = unknown, Content = unknown> {
  /** What happened, as a sentence for people. `who` is its actor, worded to begin a sentence. */
  says?(data: Data, who: string): string;
  /** A task's story leaves it out, since it only accompanies what the story tells. */
  minor?: true;
  minorIf?(data: Data): boolean;
  /** There is one upcaster for each past version, oldest first, so the current version is their count plus one. */
  upcasters?: Upcaster[];
  /** A task's state quotes its content. A reader that needs only the state decrypts no other event. */
  quotedInState?: true;
  quotedInStateIf?(data: Data): boolean;
  /** Its content is made of other content, which was redacted already, so it is stored as it is. */
  derived?: true;
  /** Its content must be stored exactly, so it is redacted when it is shown to a person instead. */
  redactedWhenShown?: true;
  /** Audit search leaves its content out, since that repeats other content, is no text, or can be forgotten by itself. */
  unsearched?: true;
  /** What the model's history tools can do with its text. What they can search, they can also read. */
  modelCan?: "search" | "read";
  /** Its content is shown only to those who have this permission. `what` names that content in a refusal. */
  restricted?: { permission: Permission; what: string };
  /** It says nothing that a reader of a task's report would look for. */
  housekeeping?: true;
  /** It belongs to the call outcome that follows it, so a fork that replays that outcome gets a copy. */
  accompaniesOutcome?: true;
  /** The level of its line in the process's own log. Default: debug. */
  logLevel?: "info" | "warn";
  /** Every step has one. Read models are written less often while only these arrive. */
  routine?: true;
  /** Every process hears of it, also one that does not follow the log. */
  broadcast?: true;
  /** A step's duration is measured up to it. */
  endsStep?: true;
  /** It gives a task to a worker, or takes it away. */
  changesOwner?: true;
  /** It has the fields `step`, `tools` and `calls` of `ToolCallsRequested`. */
  requestsCalls?: true;
  /** It records that the key in its field `keyId` was destroyed on purpose. */
  destroysKey?: true;
  /** It records that streams were archived. It has the fields `logId`, `first`, `last` and `pieces` of `SegmentArchived`. */
  archivesStreams?: true;
  /** It records that the streams in its content's field `streams` have left the log. */
  disposesOfStreams?: true;
  /** The blobs that its content points at, which are archived with it and kept for as long as it is. */
  blobs?(content: Content): { name: string }[];
  /** The events of other streams that led to it. */
  causes?(data: Data, stream: string): { stream: string; revision: number }[];
  /** Marks a revision that is worth returning to: its own, or with `before` the one before it. */
  checkpoint?(data: Data): { label: string; before?: true } | false;
}

export interface EventType<Data extends z.ZodType = z.ZodType, Content extends z.ZodType = z.ZodType>
  extends EventTraits<z.infer<Data>, z.infer<Content>> {
  data: Data;
  content: Content;
  upcasters: Upcaster[];
}

export type Catalog = Record<string, EventType>;

export const noContent = z.null();
export const explanation = z.object({ message: z.string() });

export function eventType<Data extends z.ZodType, Content extends z.ZodType>(
  data: Data,
  content: Content,
  traits: EventTraits<z.infer<Data>, z.infer<Content>> & { says: unknown },
): EventType<Data, Content> {
  return { data, content, upcasters: [], ...traits };
}

export type FieldsOf<Shape extends z.ZodRawShape> = z.infer<z.ZodObject<Shape>>;

/** Makes an object schema to which features add fields, through `Feature.addsFields`. `Added` has their types. */
export function extensible<Added>() {
  return <Shape extends z.ZodRawShape>(shape: Shape) =>
    z.object(shape) as unknown as z.ZodType<FieldsOf<Shape> & Added>;
}

/** An event that has been decided and has no revision yet. */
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

/** The log holds something that a later release wrote. The reader stops rather than guess what it means. */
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
