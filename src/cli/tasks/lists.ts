import type { Command } from "commander";
import { KIND_LABELS } from "../../domain/audit/labels.ts";
import { DIMENSIONS } from "../../domain/log/dimensions.ts";
import { Client } from "../core/client.ts";
import { callStatusText, type ShownCall, statusText } from "../core/describe.ts";
import { filterFrom, printGroups, type SearchOptions, withCallFilter } from "../core/filters.ts";
import {
  AgentsDocument,
  CallGroupsDocument,
  CallsDocument,
  TasksDocument,
  type ToolCallFilter,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand, someOf, wholeNumber } from "../core/options.ts";
import { oneLine, printResult, printTable, table, withTenants } from "../core/output.ts";
import { allPages, mayInspect, pagesOf } from "../core/records.ts";
import { taskFilterFrom, withTaskFilter } from "../core/task-filter.ts";

export function addLists(program: Command): void {
  withTaskFilter(clientCommand(program, "tasks", "list tasks, oldest first"))
    .option("--limit <count>", "list at most this many", wholeNumber(1))
    .action(async (options: CommonOptions & { limit?: number }) => {
      const client = await Client.connect(options);

      const inspects = await mayInspect(client);
      const filter = taskFilterFrom(options);
      const tasks = await allPages(pagesOf(client, TasksDocument, { filter, inspects }), options.limit);
      const rows = tasks.map((task) => [
        task.id,
        task.agent,
        [statusText(task), KIND_LABELS[task.kind ?? "REAL"]].filter(Boolean).join(", "),
        task.createdAt.slice(0, 19),
        oneLine(task.goal ?? "(erased)", 50),
      ]);
      printTable(
        options,
        tasks,
        ...withTenants(tasks, ["ID", "AGENT", "STATUS", "CREATED (UTC)", "GOAL"], rows),
        "No tasks.",
      );
    });

  withCallFilter(clientCommand(program, "calls", "list tool calls, oldest first"))
    .option("--by <dimensions>", "count the calls by group, such as tool,status", someOf(DIMENSIONS))
    .option("--newest-first", "begin with the latest")
    .option("--limit <count>", "list at most this many", wholeNumber(1))
    .action(async (options: SearchOptions & ToolCallFilter) => {
      const client = await Client.connect(options);
      const { by, newestFirst, limit } = options;
      const filter = filterFrom<ToolCallFilter>(options);
      if (by) {
        const { groups } = await client.request(CallGroupsDocument, { filter, by });
        return printGroups(options, by, groups, ["count"]);
      }
      const inspects = await mayInspect(client);
      const calls = await allPages(pagesOf(client, CallsDocument, { filter, newestFirst, inspects }), limit);
      printResult(options, calls, () => (calls.length > 0 ? callTable(calls) : "No tool calls."));
    });

  clientCommand(program, "agents", "list the agents in the server's config").action(async (options: CommonOptions) => {
    const client = await Client.connect(options);
    const { agents } = await client.request(AgentsDocument, {});
    const rows = agents.map(({ name, version, tools }) => [name, version, tools.join(", ")]);
    printResult(options, agents, () => table([["NAME", "VERSION", "TOOLS"], ...rows]));
  });
}

export function callTable(calls: ShownCall[]): string {
  const rows = calls.map((call) => [
    call.id,
    oneLine(call.tool, 64),
    callStatusText(call),
    oneLine(call.arguments, 60),
    oneLine(
      (call.approvals ?? [])
        .filter(({ approved }) => approved)
        .map(({ actor, onBehalfOf }) => onBehalfOf ?? actor)
        .join(", "),
    ),
  ]);
  const cautions = calls.flatMap(({ id, status, caution }) =>
    status === "AWAITING_APPROVAL" && caution ? [`\n\n${id}: ${caution}`] : [],
  );
  return table([["ID", "TOOL", "STATUS", "ARGUMENTS", "APPROVED BY"], ...rows]) + cautions.join("");
}
