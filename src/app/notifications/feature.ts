import { NotificationResolver } from "../../api/notifications/resolver.ts";
import { notificationsProjection } from "../../projections/notifications/projection.ts";
import { dueNotifications } from "../../projections/notifications/queries.ts";
import { NotificationSender } from "../../runtime/notifications/sender.ts";
import type { AppFeature } from "../core/feature.ts";

export const notificationsApp: AppFeature = {
  projections: [notificationsProjection],
  resolvers: [NotificationResolver],
  wire(app) {
    const notifications = new NotificationSender(app);
    return {
      services: { notifications },
      reactions: () => notifications.reactions(),
      jobs: () => [notifications.capsJob(), notifications.job((now) => dueNotifications(app.readModels, now))],
    };
  },
};
