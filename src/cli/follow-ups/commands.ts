import type { Command } from "commander";
import { FOLLOW_UP_STATUSES } from "../../domain/follow-ups/follow-up.ts";
import { Client } from "../core/client.ts";
import { CancelFollowUpDocument, type FollowUpFilter, FollowUpsDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand, someOf } from "../core/options.ts";
import { printRecords } from "../core/output.ts";
import { allPages, pagesOf } from "../core/records.ts";

export function addFollowUps(program: Command): void {
  clientCommand(program, "follow-ups", "list the follow-ups that agents have recorded")
    .option("--agent <name>", "only those of this agent")
    .option("--subject <subject>", "only those for this subject")
    .option("--status <statuses>", "only these statuses, such as open,working", someOf(FOLLOW_UP_STATUSES))
    .option("--cancel <id>", "cancel this follow-up instead of listing")
    .action(async (options: CommonOptions & FollowUpFilter & { cancel?: string }) => {
      const client = await Client.connect(options);
      const { agent, subject, status, cancel } = options;
      const items = cancel
        ? [(await client.request(CancelFollowUpDocument, { id: cancel })).cancelFollowUp]
        : await allPages(pagesOf(client, FollowUpsDocument, { filter: { agent, subject, status } }));
      printRecords(options, items, ["id", "agent", "status", "priority", "dueAt", "text"], "No follow-ups.");
    });
}
