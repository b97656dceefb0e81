import { Ctx, FieldResolver, Resolver, Root } from "type-graphql";
import { taskIdOf } from "../../domain/log/streams.ts";
import { kindOf } from "../../domain/task/fork.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import type { Context } from "../core/context.ts";
import { EventType } from "../events/types.ts";
import { TaskKindEnum } from "./enums.ts";

@Resolver(() => EventType)
export class EventTaskFields {
  @FieldResolver(() => TaskKindEnum, {
    nullable: true,
    description: "The kind of the event's task, unless that is damaged.",
  })
  async taskKind(@Root() event: StoredEvent, @Ctx() { services: { log, reader } }: Context) {
    const id = taskIdOf(event.stream);
    const task = id === undefined ? undefined : await log.unlessDamaged(() => reader.find(id));
    return task && kindOf(task);
  }
}
