import { Arg, Args, Ctx, Field, ID, Int, ObjectType, Query, Resolver } from "type-graphql";
import { type Notification, notificationStream } from "../../domain/notifications/notification.ts";
import { mapListing } from "../../projections/engine/listing.ts";
import { listNotifications } from "../../projections/notifications/queries.ts";
import { loadListed } from "../../runtime/log/damage.ts";
import type { NotificationSender } from "../../runtime/notifications/sender.ts";
import { connection, connectionType, ListArgs, LOG_POSITION } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar, enumType } from "../core/scalars.ts";

declare module "../core/services.ts" {
  interface Services {
    notifications: NotificationSender;
  }
}

const NotificationStatusEnum = enumType<Notification["status"]>("NotificationStatus", "Where a notification stands.", {
  PENDING: "It is sent until it is taken.",
  DELIVERED: "The receiver answered with a 2xx.",
  ABANDONED: "It failed for three days.",
});

@ObjectType("Notification", { description: "One notice to one channel." })
class NotificationType {
  @Field(() => ID, { description: "Sent as `webhook-id`." }) id!: string;
  @Field(() => String, { description: "Its name in the config." }) channel!: string;
  @Field(() => String, { description: "Such as `task.waiting`." }) type!: string;
  @Field(() => String, { description: "What it says, in a sentence." }) summary!: string;
  @Field(() => NotificationStatusEnum, { description: "Where it stands." }) status!: string;
  @Field(() => Int, { description: "How often it has been sent." }) attempts!: number;
  @Field(() => String, { nullable: true, description: "Why the last attempt failed." }) error!: string | null;
  @Field(() => DateTimeScalar, { description: "When it was queued." }) queuedAt!: number;
}

const NotificationConnection = connectionType("Notification", () => NotificationType, { counted: true });

@Resolver()
export class NotificationResolver {
  @Needs("inspect")
  @Query(() => NotificationConnection, { description: "Outgoing notifications, in the order that they were queued." })
  async notifications(
    @Arg("status", () => [NotificationStatusEnum], { nullable: true }) status: string[] | null | undefined,
    @Args(() => ListArgs) list: ListArgs,
    @Ctx() context: Context,
  ) {
    const { readModels, notifications } = context.services;
    const ids = await listNotifications(readModels, status ?? undefined, list.allowStale ?? false);
    return connection(
      context,
      list,
      LOG_POSITION,
      mapListing(ids, async (id) => ({
        ...(await loadListed(context.services.log, notificationStream(id), notifications.find(id))),
        id,
      })),
    );
  }
}
