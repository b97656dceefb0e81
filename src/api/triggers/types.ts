import { Field, Float, ID, Int, ObjectType } from "type-graphql";
import type { TriggerRules } from "../../domain/triggers/events.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import { connectionType } from "../core/connection.ts";
import { DateTimeScalar, enumType } from "../core/scalars.ts";
import { EventType } from "../events/types.ts";
import { PriorityEnum } from "../tasks/enums.ts";

const TriggerKindEnum = enumType<TriggerRules["kind"]>("TriggerKind", "What makes a trigger fire.", {
  CRON: "A cron expression.",
  INTERVAL: "A fixed interval.",
  ONCE: "One time.",
  WEBHOOK: "A request to `/hooks/<name>`.",
  FILES: "A change to files.",
  URL: "A change to a page, or a new entry in a feed.",
  TASK_END: "The end of another task.",
});

@ObjectType("Trigger", { description: "Something that starts tasks by itself." })
export class TriggerType {
  @Field(() => String, { description: "Unique among triggers." }) name!: string;
  @Field(() => TriggerKindEnum, { description: "What makes it fire." }) kind!: string;
  @Field(() => Boolean, { description: "Whether it is in the config, and so is changed only there." })
  fromConfig!: boolean;
  @Field(() => String, { description: "The agent that it wakes." }) agent!: string;
  @Field(() => String, { nullable: true, description: "The goal of its runs. Null once erased." }) goal!: string | null;
  @Field(() => PriorityEnum, { description: "The lane of its runs." }) priority!: string;
  @Field(() => String, { nullable: true, description: "Its cron expression." }) cron!: string | null;
  @Field(() => Float, { nullable: true, description: "Its interval, or how often it looks at what it watches." })
  everySeconds!: number | null;
  @Field(() => String, { description: "The zone of its schedule and its active hours." }) timeZone!: string;
  @Field(() => Boolean, { description: "Whether it is paused." }) paused!: boolean;
  @Field(() => String, { nullable: true, description: "Why it paused itself, or why its last check or look failed." })
  problem!: string | null;
}

@ObjectType("TriggerEntry", { description: "One thing that happened to a trigger, or to a delivery to it." })
class TriggerEntryType {
  @Field(() => String, {
    description: "The event's type, such as `TriggerFired`, `TriggerSkipped` or `TriggerMissed`.",
  })
  type!: string;
  @Field(() => DateTimeScalar, { description: "When it was decided." }) at!: number;
  @Field(() => String, { nullable: true, description: "Why, in a word, such as `catchUp` or `overlap`." }) reason!:
    | string
    | undefined;
  @Field(() => DateTimeScalar, {
    nullable: true,
    description: "The scheduled instant; of several missed ones, the first.",
  })
  instant!: number | undefined;
  @Field(() => Int, { nullable: true, description: "How many instants were missed." }) count!: number | undefined;
  @Field(() => ID, { nullable: true, description: "The task that it started or reached." }) taskId!: string | undefined;
  @Field(() => String, { nullable: true, description: "What went wrong." }) message!: string | undefined;
  @Field(() => EventType, { description: "The event itself." }) event!: StoredEvent;
}

@ObjectType("Delivery", { description: "A firing by hand." })
export class DeliveryType {
  @Field(() => ID, { description: "Unique for its trigger." }) id!: string;
  @Field(() => Boolean, { description: "Whether the idempotency key had been used already." }) duplicate!: boolean;
  @Field(() => ID, { nullable: true, description: "Its run. Null while it waits, as for the trigger's `minGap`." })
  taskId!: string | null;
}

export const TriggerConnection = connectionType("Trigger", () => TriggerType, { counted: true });
export const TriggerEntryConnection = connectionType("TriggerEntry", () => TriggerEntryType, { counted: true });
