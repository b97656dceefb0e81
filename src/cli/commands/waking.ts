import type { Command } from "commander";
import { FOLLOW_UP_STATUSES } from "../../domain/follow-ups/follow-up.ts";
import { NOTIFICATION_STATUSES } from "../../domain/notifications/notification.ts";
import { Client } from "../core/client.ts";
import type { CommonOptions } from "../core/options.ts";
import { clientCommand, someOf, wholeNumber } from "../core/options.ts";
import { printRecords } from "../core/output.ts";
import type { Page } from "../core/records.ts";
import { allPages, listAll, mutate, PAGE_FIELDS } from "../core/records.ts";

type Options = CommonOptions & Record<string, unknown>;
type Fields = Record<string, string | null>;

const FOLLOW_UP_FIELDS = "id agent subject text priority dueAt status taskId";

export function addWaking(program: Command): void {
  clientCommand(program, "follow-ups", "list the follow-ups that agents have recorded")
    .option("--agent <name>", "only this agent's")
    .option("--subject <subject>", "only those for this subject")
    .option("--status <statuses>", "such as open,working", someOf(FOLLOW_UP_STATUSES))
    .option("--cancel <id>", "withdraw this one instead")
    .action(async (options: Options) => {
      const { agent, subject, status, cancel } = options;
      const items = cancel
        ? [
            await mutate<Fields>(
              await Client.connect(options),
              "cancelFollowUp",
              { id: ["ID!", cancel] },
              FOLLOW_UP_FIELDS,
            ),
          ]
        : await listAll<Fields>(options, ["followUps", "FollowUpFilter", FOLLOW_UP_FIELDS], { agent, subject, status });
      printRecords(options, items, ["id", "agent", "status", "priority", "dueAt", "text"], "No follow-ups.");
    });

  clientCommand(program, "spend", "show the spend caps, and how much of each is spent").action(
    async (options: Options) => {
      const { spendCaps } = await (await Client.connect(options)).request<{ spendCaps: Fields[] }>(
        "{ spendCaps { agent period measure spent limit until } }",
      );
      const rows = options.json ? spendCaps : spendCaps.map((cap) => ({ ...cap, agent: cap.agent ?? "(all)" }));
      printRecords(options, rows, ["agent", "period", "measure", "spent", "limit", "until"], "No spend cap is set.");
    },
  );

  clientCommand(program, "notifications", "list the latest outgoing notifications")
    .option("--status <statuses>", "such as pending,abandoned", someOf(NOTIFICATION_STATUSES))
    .option("--limit <count>", "at most this many", wholeNumber(1), 50)
    .action(async (options: Options) => {
      const client = await Client.connect(options);
      const query = `query ($status: [NotificationStatus!], $after: String, $first: Int) {
        page: notifications(status: $status, after: $after, first: $first, newestFirst: true) {
          nodes { id channel type summary status attempts error queuedAt } ${PAGE_FIELDS} } }`;
      const notifications = await allPages(
        async (after, first) =>
          (await client.request<{ page: Page<Fields> }>(query, { status: options.status, after, first })).page,
        Number(options.limit),
      );
      printRecords(
        options,
        notifications.toReversed(),
        ["queuedAt", "channel", "status", "attempts", "summary", "error"],
        "No notifications.",
      );
    });
}
