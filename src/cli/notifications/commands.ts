import type { Command } from "commander";
import { NOTIFICATION_STATUSES } from "../../domain/notifications/notification.ts";
import { Client } from "../core/client.ts";
import { type NotificationStatus, NotificationsDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand, someOf, wholeNumber } from "../core/options.ts";
import { printRecords } from "../core/output.ts";
import { allPages, pagesOf } from "../core/records.ts";

export function addNotifications(program: Command): void {
  clientCommand(program, "notifications", "list the latest outgoing notifications")
    .option("--status <statuses>", "only these statuses, such as pending,abandoned", someOf(NOTIFICATION_STATUSES))
    .option("--limit <count>", "list at most this many", wholeNumber(1), 50)
    .action(async (options: CommonOptions & { status?: NotificationStatus[]; limit: number }) => {
      const client = await Client.connect(options);
      const { status, limit } = options;
      const notifications = await allPages(pagesOf(client, NotificationsDocument, { status }), limit);
      printRecords(
        options,
        notifications.toReversed(),
        ["queuedAt", "channel", "status", "attempts", "summary", "error"],
        "No notifications.",
      );
    });
}
