import type { Command } from "commander";
import { Client } from "../core/client.ts";
import { BulkActionsDocument, StopBulkActionDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand, wholeNumber } from "../core/options.ts";
import { oneLine, printTable, withTenants } from "../core/output.ts";
import { allPages, pagesOf } from "../core/records.ts";
import { fetchAction, followAction, printReport, progressText, untilEnded } from "./report.ts";

export function addBulkActions(program: Command): void {
  const bulk = program.command("bulk").description("list, follow and stop the actions on many tasks");

  clientCommand(bulk, "list", "list bulk actions, oldest first")
    .option("--limit <count>", "list at most this many", wholeNumber(1))
    .action(async (options: CommonOptions & { limit?: number }) => {
      const actions = await allPages(pagesOf(await Client.connect(options), BulkActionsDocument, {}), options.limit);
      const rows = actions.map((action) => [
        action.id,
        action.kind,
        action.status,
        action.startedAt.slice(0, 19),
        oneLine(action.startedBy, 40),
        progressText(action),
        oneLine(action.filter ?? "(erased)", 80),
      ]);
      const heading = ["ID", "KIND", "STATUS", "STARTED (UTC)", "BY", "PROGRESS", "FILTER"];
      printTable(options, actions, ...withTenants(actions, heading, rows), "No bulk actions.");
    });

  clientCommand(bulk, "show <id>", "show a bulk action's progress, and each task that it has not changed")
    .option("--wait", "wait for its end, and exit 1 if a task failed or it was stopped")
    .action(async (id: string, options: CommonOptions & { wait?: boolean }) => {
      const client = await Client.connect(options);
      await (options.wait ? followAction : printReport)(client, options, await fetchAction(client, id));
    });

  clientCommand(bulk, "stop <id>", "stop a bulk action, and leave the tasks that it has changed as they are").action(
    async (id: string, options: CommonOptions) => {
      const client = await Client.connect(options);
      const { action } = await client.request(StopBulkActionDocument, { id });
      await printReport(client, options, await untilEnded(client, action));
    },
  );
}
