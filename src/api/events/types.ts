import { ID, ObjectType } from "type-graphql";
import { connectionType } from "../core/connection.ts";
import { NonNull } from "../core/decorators.ts";

@ObjectType("Event", { description: "One immutable record in the log." })
export class EventType {
  @NonNull(() => ID, "The event's id, which is unique in the log.") id!: string;
  @NonNull(() => String, "The stream that the event belongs to.") stream!: string;
  @NonNull(() => String, "What happened, such as `ToolCallApproved`.") type!: string;
  @NonNull(() => String, "The SHA-256 of the event's header, in hex.") hash!: string;
}

export const EventConnection = connectionType("Event", () => EventType, { counted: true });
