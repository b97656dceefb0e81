import { Ctx, FieldResolver, ID, Int, Resolver, Root } from "type-graphql";
import { hasPermission } from "../../domain/core/access.ts";
import { describeEvent } from "../../domain/log/describe-event.ts";
import { decodeHeader, type Header } from "../../domain/log/envelope.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import { shownContent } from "../../runtime/audit/shown.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import { asContinued } from "../../runtime/log/fork-streams.ts";
import { cursorOf } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { requirePermission } from "../core/permissions.ts";
import { DateTimeScalar, JsonScalar } from "../core/scalars.ts";
import { EventType } from "./types.ts";

/** Subscribers share the stored events, so each header is checked and parsed once for all of them. */
const headers = new WeakMap<StoredEvent, Header>();

function headerOf(event: StoredEvent): Header {
  const header = headers.get(event) ?? decodeHeader(event);
  headers.set(event, header);
  return header;
}

@Resolver(() => EventType)
export class EventResolver {
  @FieldResolver(() => String, { description: "Opaque place in the whole log." })
  position(@Root() event: StoredEvent, @Ctx() context: Context) {
    return cursorOf(context, event.position);
  }

  @FieldResolver(() => Int, { description: "Its place in the stream, from 0. A fork's go on from its parent's." })
  revision(@Root() event: StoredEvent) {
    return asContinued(event).revision;
  }

  @FieldResolver(() => ID, { nullable: true, description: "The task whose stream it is in." })
  taskId(@Root() event: StoredEvent) {
    return taskIdOf(event.stream);
  }

  @FieldResolver(() => Int, { description: "The version of its type that it was stored in." })
  version(@Root() event: StoredEvent) {
    return headerOf(event).version;
  }

  @FieldResolver(() => DateTimeScalar, { description: "When it was decided." })
  at(@Root() event: StoredEvent) {
    return headerOf(event).at;
  }

  @FieldResolver(() => String, { description: "Who did it: a token's actor, `worker:<id>` or `subject:<reference>`." })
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

  @FieldResolver(() => String, { nullable: true, description: "The id of the event that led to it." })
  causationId(@Root() event: StoredEvent) {
    return headerOf(event).causationId;
  }

  @FieldResolver(() => String, { nullable: true, description: "The id of the root task." })
  correlationId(@Root() event: StoredEvent) {
    return headerOf(event).correlationId;
  }

  @FieldResolver(() => String, { nullable: true, description: "The hash of the event before it in the stream." })
  prevHash(@Root() event: StoredEvent) {
    return headerOf(event).prevHash;
  }

  @FieldResolver(() => JsonScalar, { description: "Structure: ids, names, statuses and counts. Always readable." })
  data(@Root() event: StoredEvent, @Ctx() { services }: Context) {
    return services.log.peekAny(event).data;
  }

  @FieldResolver(() => JsonScalar, { nullable: true, description: "The text that a caller, model or tool chose." })
  async content(@Root() event: StoredEvent, @Ctx() context: Context) {
    const { restricted } = context.services.log.traitsOf(event.type);
    if (restricted) requirePermission(context, restricted.permission, restricted.what);
    const { content } = await context.services.log.openAny(event);
    return shownContent(context.services, event, content);
  }

  @FieldResolver(() => String, { description: "Its tool, model or stage and the start of its text, in one line." })
  async summary(@Root() event: StoredEvent, @Ctx() { services: { log }, principal }: Context) {
    const { restricted } = log.traitsOf(event.type);
    const isHidden = restricted && !hasPermission(principal.roles, restricted.permission);
    const omitsContent = isHidden || ["ModelRequested", "BlobChunkStored"].includes(event.type);
    return describeEvent(omitsContent ? log.peekAny(event) : await log.openAny(event));
  }

  @FieldResolver(() => Boolean, { description: "Whether its content was sealed under a key that has been destroyed." })
  async erased(@Root() event: StoredEvent, @Ctx() { services }: Context) {
    const { keyId } = headerOf(event);
    return keyId !== null && (await services.log.protectionOf(keyId, event.stream))?.key === null;
  }
}
