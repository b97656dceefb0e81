import { Args, Ctx, ID, Int, type Maybe, ObjectType, Query, Resolver } from "type-graphql";
import { type Notification, notificationStream } from "../../domain/notifications/notification.ts";
import { listNotifications } from "../../projections/notifications/queries.ts";
import { loadListed } from "../../runtime/log/damage.ts";
import type { NotificationSender } from "../../runtime/notifications/sender.ts";
import { connectionType, ListArgs, logConnection } from "../core/connection.ts";
import type { Context } from "../core/context.ts";
import { enumType, NonNull, Nullable, NullableArg } from "../core/decorators.ts";
import { Needs } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { TenantArg } from "../core/tenancy.ts";

declare module "../core/services.ts" {
  interface Services {
    notifications: NotificationSender;
  }
}

const NotificationStatusEnum = enumType<Notification["status"]>("NotificationStatus", "The status of a notification.", {
  PENDING: "It is sent again until the receiver accepts it.",
  DELIVERED: "The receiver answered with a 2xx.",
  ABANDONED: "Sending it failed for three days.",
});

@ObjectType("Notification", { description: "One message to one channel." })
class NotificationType {
  @NonNull(() => ID, "The id that is sent in the `webhook-id` header.") id!: string;
  @NonNull(() => String, "The channel's name in the config.") channel!: string;
  @NonNull(() => String, "What happened, such as `task.waiting`.") type!: string;
  @NonNull(() => String, "What the notification says, in a sentence.") summary!: string;
  @NonNull(() => NotificationStatusEnum, "The notification's status.") status!: string;
  @NonNull(() => Int, "How often it has been sent.") attempts!: number;
  @Nullable(
    () => String,
    "Why the last attempt failed. It is null for a token that has a tenant, since the channel is not the tenant's.",
  )
  error!: string | null;
  @NonNull(() => DateTimeScalar, "When it was queued.") queuedAt!: number;
}

const NotificationConnection = connectionType("Notification", () => NotificationType, { counted: true });

@Resolver()
export class NotificationResolver {
  @Needs("inspect")
  @Query(() => NotificationConnection, {
    description: "Lists outgoing notifications in the order in which they were queued.",
  })
  async notifications(
    @NullableArg("status", () => [NotificationStatusEnum]) status: Maybe<string[]>,
    @Args(() => ListArgs) list: ListArgs,
    @TenantArg() _tenant: Maybe<string>,
    @Ctx() context: Context,
  ) {
    const { readModels, notifications } = context.services;
    const ids = await listNotifications(readModels, status ?? undefined, list.allowStale ?? false);
    return logConnection(context, list, ids, async (id) => ({
      ...(await loadListed(context.services.log, notificationStream(id), notifications.find(id))),
      ...(!context.spansTenants && { error: null }),
      id,
    }));
  }
}
