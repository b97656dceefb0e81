import { NotificationResolver } from "../../api/notifications/resolver.ts";
import { notificationsProjection } from "../../projections/notifications/projection.ts";
import { dueNotifications, listNotifications } from "../../projections/notifications/queries.ts";
import { NotificationSender } from "../../runtime/notifications/sender.ts";
import type { AppFeature } from "../core/feature.ts";

export const notificationsApp: AppFeature = {
  projections: [notificationsProjection],
  resolvers: [NotificationResolver],
  start({ metrics, readModels }) {
    const abandoned = async () => {
      const value = await (await listNotifications(readModels, ["ABANDONED"], true)).count();
      return [{ name: "notifications_abandoned", help: "Notifications whose delivery was given up.", value }];
    };
    metrics.addGauges([abandoned]);
    return {
      bind(scoped) {
        const notifications = new NotificationSender(scoped);
        return {
          services: { notifications },
          reactions: () => notifications.reactions(),
          jobs: () => [notifications.capsJob(), notifications.job((now) => dueNotifications(scoped.readModels, now))],
        };
      },
    };
  },
};
