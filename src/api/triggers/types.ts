import { Float, ID, Int, ObjectType } from "type-graphql";
import type { TriggerRules } from "../../domain/triggers/events.ts";
import type { StoredEvent } from "../../runtime/log/event-store.ts";
import { connectionType } from "../core/connection.ts";
import { enumType, NonNull, Nullable } from "../core/decorators.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { EventType } from "../events/types.ts";
import { PriorityEnum } from "../tasks/enums.ts";

const TriggerKindEnum = enumType<TriggerRules["kind"]>("TriggerKind", "What makes a trigger fire.", {
  CRON: "A cron expression.",
  INTERVAL: "A fixed interval.",
  ONCE: "One fixed time.",
  WEBHOOK: "A request to `/hooks/<name>`.",
  FILES: "A change to files.",
  URL: "A change to a page, or a new entry in a feed.",
  TASK_END: "The end of another task.",
});

@ObjectType("Trigger", { description: "Something that starts tasks by itself." })
export class TriggerType {
  @NonNull(() => String, "The trigger's name, which is unique in its tenant.") name!: string;
  @NonNull(() => TriggerKindEnum, "What makes the trigger fire.") kind!: string;
  @NonNull(() => Boolean, "Whether it is in the config, and so is changed only there.") fromConfig!: boolean;
  @NonNull(() => String, "The agent for which it starts tasks.") agent!: string;
  @Nullable(() => String, "The goal of its runs. It is null once erased.") goal!: string | null;
  @NonNull(() => PriorityEnum, "The priority of its runs.") priority!: string;
  @Nullable(() => String, "Its cron expression.") cron!: string | null;
  @Nullable(() => Float, "Its interval, or how often it polls what it watches.") everySeconds!: number | null;
  @NonNull(() => String, "The time zone of its schedule and its active hours.") timeZone!: string;
  @NonNull(() => Boolean, "Whether it is paused.") paused!: boolean;
  @Nullable(() => String, "Why it paused itself, or why its last check or poll failed.") problem!: string | null;
}

@ObjectType("TriggerEntry", { description: "One thing that happened to a trigger, or to a delivery to it." })
class TriggerEntryType {
  @NonNull(() => String, "The event's type, such as `TriggerFired`, `TriggerSkipped` or `TriggerMissed`.")
  type!: string;
  @NonNull(() => DateTimeScalar, "When it happened.") at!: number;
  @Nullable(() => String, "The reason in one word, such as `catchUp` or `overlap`.") reason!: string | undefined;
  @Nullable(() => DateTimeScalar, "The scheduled time. Of several missed times, it is the first.")
  instant!: number | undefined;
  @Nullable(() => Int, "How many scheduled times were missed.") count!: number | undefined;
  @Nullable(() => ID, "The task that it started or reached.") taskId!: string | undefined;
  @Nullable(() => String, "What went wrong.") message!: string | undefined;
  @NonNull(() => EventType, "The event itself.") event!: StoredEvent;
}

@ObjectType("Delivery", { description: "The result of firing a trigger by hand." })
export class DeliveryType {
  @NonNull(() => ID, "The delivery's id, which is unique for its trigger.") id!: string;
  @NonNull(() => Boolean, "Whether the idempotency key had been used already.") duplicate!: boolean;
  @Nullable(() => ID, "The task that it started. It is null while the delivery waits, as it may for `minGap`.")
  taskId!: string | null;
}

export const TriggerConnection = connectionType("Trigger", () => TriggerType, { counted: true });
export const TriggerEntryConnection = connectionType("TriggerEntry", () => TriggerEntryType, { counted: true });
