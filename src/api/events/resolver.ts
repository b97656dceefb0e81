import { Ctx, FieldResolver, ID, Int, Resolver, Root } from "type-graphql";
import { hasPermission } from "../../domain/core/access.ts";
import { memoize } from "../../domain/core/memoize.ts";
import { singleLine } from "../../domain/core/text.ts";
import { describeEvent, sentenceOf, textIn } from "../../domain/log/describe-event.ts";
import { decodeHeader } from "../../domain/log/envelope.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import { shownContent } from "../../runtime/audit/shown.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import { asContinued } from "../../runtime/log/fork-streams.ts";
import { cursorOf } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { requirePermission } from "../core/permissions.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";
import { EventType } from "./types.ts";

const QUOTE_MAX_BYTES = 500;

/** Subscribers share the stored events, so each header is checked and parsed once for all of them. */
const headerOf = memoize((event: StoredEvent) => decodeHeader(event));

/** The event, with its content if that may hold text which the caller may read. */
async function quotable(event: StoredEvent, { services: { log }, principal }: Context) {
  const { restricted } = log.traitsOf(event.type);
  const isHidden = restricted && !hasPermission(principal.roles, restricted.permission);
  const omitsContent = isHidden || ["ModelRequested", "BlobChunkStored"].includes(event.type);
  return omitsContent ? log.peekAny(event) : log.openAny(event);
}

@Resolver(() => EventType)
export class EventResolver {
  @FieldResolver(() => String, { description: "The event's position in the whole log, as an opaque cursor." })
  position(@Root() event: StoredEvent, @Ctx() context: Context) {
    return cursorOf(context, event.position);
  }

  @FieldResolver(() => Int, {
    description: "The event's number in its stream, from 0. A fork continues its parent's numbers.",
  })
  revision(@Root() event: StoredEvent) {
    return asContinued(event).revision;
  }

  @FieldResolver(() => ID, { nullable: true, description: "The task whose stream holds the event." })
  taskId(@Root() event: StoredEvent) {
    return taskIdOf(event.stream);
  }

  @FieldResolver(() => Int, { description: "The schema version in which the event was stored." })
  version(@Root() event: StoredEvent) {
    return headerOf(event).version;
  }

  @FieldResolver(() => DateTimeScalar, { description: "When the event happened." })
  at(@Root() event: StoredEvent) {
    return headerOf(event).at;
  }

  @FieldResolver(() => String, {
    description: "Who caused the event: a token's actor, `worker:<id>` or `subject:<reference>`.",
  })
  actor(@Root() event: StoredEvent) {
    return headerOf(event).actor.id;
  }

  @FieldResolver(() => [String], { description: "The roles that the actor held." })
  roles(@Root() event: StoredEvent) {
    return headerOf(event).actor.roles ?? [];
  }

  @FieldResolver(() => String, { nullable: true, description: "The person that a relay acted for." })
  onBehalfOf(@Root() event: StoredEvent) {
    return headerOf(event).actor.onBehalfOf;
  }

  @FieldResolver(() => String, { nullable: true, description: "The id of the event that led to this one." })
  causationId(@Root() event: StoredEvent) {
    return headerOf(event).causationId;
  }

  @FieldResolver(() => String, { nullable: true, description: "The id of the root task." })
  correlationId(@Root() event: StoredEvent) {
    return headerOf(event).correlationId;
  }

  @FieldResolver(() => String, { nullable: true, description: "The hash of the previous event in the stream." })
  prevHash(@Root() event: StoredEvent) {
    return headerOf(event).prevHash;
  }

  @FieldResolver(() => JsonScalar, {
    description: "The ids, names, statuses and counts. They are never encrypted or erased.",
  })
  data(@Root() event: StoredEvent, @Ctx() { services }: Context) {
    return services.log.peekAny(event).data;
  }

  @FieldResolver(() => JsonScalar, {
    nullable: true,
    description: "The text that a caller, model or tool wrote. It is null once erased.",
  })
  async content(@Root() event: StoredEvent, @Ctx() context: Context) {
    const { restricted } = context.services.log.traitsOf(event.type);
    if (restricted) requirePermission(context, restricted.permission, restricted.what);
    const { content } = await context.services.log.openAny(event);
    return shownContent(context.services, event, content);
  }

  @FieldResolver(() => String, {
    description: "One line with the event's tool, model or stage, and the start of its text.",
  })
  async summary(@Root() event: StoredEvent, @Ctx() context: Context) {
    return describeEvent(await quotable(event, context));
  }

  @FieldResolver(() => String, {
    description: "What happened, as a sentence such as `fin1 approved refund.` Its wording may change.",
  })
  sentence(@Root() event: StoredEvent, @Ctx() { services: { log } }: Context) {
    return sentenceOf(log.traitsOf(event.type), log.peekAny(event));
  }

  @FieldResolver(() => String, {
    nullable: true,
    description: "The first 500 bytes of the event's text, such as a comment or an error, on one line.",
  })
  async quote(@Root() event: StoredEvent, @Ctx() context: Context) {
    const text = textIn((await quotable(event, context)).content);
    return text && singleLine(text, QUOTE_MAX_BYTES);
  }

  @FieldResolver(() => Boolean, {
    description: "Whether the key that encrypted the event's content has been destroyed.",
  })
  async erased(@Root() event: StoredEvent, @Ctx() { services }: Context) {
    const { keyId } = headerOf(event);
    return keyId !== null && (await services.log.protectionOf(keyId, event.stream))?.key === null;
  }
}
