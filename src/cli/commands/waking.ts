import type { Command } from "commander";
import { FOLLOW_UP_STATUSES } from "../../domain/follow-ups/follow-up.ts";
import { NOTIFICATION_STATUSES } from "../../domain/notifications/notification.ts";
import { Client } from "../core/client.ts";
import {
  CancelFollowUpDocument,
  type FollowUpFilter,
  FollowUpsDocument,
  type NotificationStatus,
  NotificationsDocument,
  SpendCapsDocument,
} from "../core/operations.ts";
import type { CommonOptions } from "../core/options.ts";
import { clientCommand, someOf, wholeNumber } from "../core/options.ts";
import { printRecords } from "../core/output.ts";
import { allPages, pagesOf } from "../core/records.ts";

export function addWaking(program: Command): void {
  clientCommand(program, "follow-ups", "list the follow-ups that agents have recorded")
    .option("--agent <name>", "only this agent's")
    .option("--subject <subject>", "only those for this subject")
    .option("--status <statuses>", "such as open,working", someOf(FOLLOW_UP_STATUSES))
    .option("--cancel <id>", "withdraw this one instead")
    .action(async (options: CommonOptions & FollowUpFilter & { cancel?: string }) => {
      const client = await Client.connect(options);
      const { agent, subject, status, cancel } = options;
      const items = cancel
        ? [(await client.request(CancelFollowUpDocument, { id: cancel })).cancelFollowUp]
        : await allPages(pagesOf(client, FollowUpsDocument, { filter: { agent, subject, status } }));
      printRecords(options, items, ["id", "agent", "status", "priority", "dueAt", "text"], "No follow-ups.");
    });

  clientCommand(program, "spend", "show the spend caps, and how much of each is spent").action(
    async (options: CommonOptions) => {
      const { spendCaps } = await (await Client.connect(options)).request(SpendCapsDocument, {});
      const rows = options.json ? spendCaps : spendCaps.map((cap) => ({ ...cap, agent: cap.agent ?? "(all)" }));
      printRecords(options, rows, ["agent", "period", "measure", "spent", "limit", "until"], "No spend cap is set.");
    },
  );

  clientCommand(program, "notifications", "list the latest outgoing notifications")
    .option("--status <statuses>", "such as pending,abandoned", someOf(NOTIFICATION_STATUSES))
    .option("--limit <count>", "at most this many", wholeNumber(1), 50)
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
