import { Field, ID, ObjectType } from "type-graphql";
import { connectionType } from "../core/connection.ts";

@ObjectType("Event", { description: "One immutable fact in the log." })
export class EventType {
  @Field(() => ID, { description: "Unique in the log." })
  id!: string;

  @Field(() => String, { description: "The stream that it belongs to." })
  stream!: string;

  @Field(() => String, { description: "What happened, such as `ToolCallApproved`." })
  type!: string;

  @Field(() => String, { description: "SHA-256 of the event's header, in hex." })
  hash!: string;
}

export const EventConnection = connectionType("Event", () => EventType, { counted: true });
