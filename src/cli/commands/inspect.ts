import type { Command } from "commander";
import { Client } from "../client.ts";
import { eventLine, usageText } from "../describe.ts";
import { ENDINGS, followEvents } from "../follow.ts";
import { type CommonOptions, clientCommand, wholeNumber } from "../options.ts";
import { indented, print, printResult, table } from "../output.ts";
import { allPages, CALL_FIELDS, type CallRecord, fetchTask, PAGE_FIELDS, type Page, taskPart } from "../records.ts";
import { callTable } from "./lists.ts";

export function addInspection(program: Command): void {
  clientCommand(program, "show <task>", "show a task: its state bar, reply, tool calls and checkpoints")
    .option("--at <revision>", "as it was at this revision", wholeNumber(0))
    .option("--request <revision>", "print the model request that was sent at this revision", wholeNumber(0))
    .action(show);
  clientCommand(program, "tail <task>", "print a task's events, and follow them until it ends")
    .option("--after <revision>", "begin after this revision", wholeNumber(-1))
    .option("--no-follow", "stop at the last event so far")
    .action(tail);
}

async function show(id: string, options: CommonOptions & { at?: number; request?: number }): Promise<void> {
  const client = await Client.connect(options);
  if (options.request !== undefined) {
    const { body } = await taskPart<{ body: unknown }>(client, id, `body: modelRequest(revision: ${options.request})`);
    return print(JSON.stringify(body, null, 2));
  }
  const task = await fetchTask(client, id, options.at);
  const listOf = <Node>(name: string, fields: string) =>
    allPages(async (after) => {
      const selection = `page: ${name}(after: $after) { nodes { ${fields} } ${PAGE_FIELDS} }`;
      return (
        await taskPart<{ page: Page<Node> }>(client, id, selection, { at: task.revision, after }, "$after: String")
      ).page;
    });
  const toolCalls = await listOf<CallRecord>("toolCalls", CALL_FIELDS);
  const checkpoints = await listOf<{ revision: number; label: string }>("checkpoints", "revision label");

  const sections = {
    [`Task ${task.id} of ${task.agent}, revision ${task.revision}`]: `${task.stateBar}\nUsage: ${usageText(task)}`,
    Error: task.error,
    Reply: task.reply,
    "Tool calls": toolCalls.length > 0 && callTable(toolCalls),
    Checkpoints: table(checkpoints.map(({ revision, label }) => [String(revision), label])),
  };
  printResult(options, { ...task, toolCalls, checkpoints }, () =>
    Object.entries(sections)
      .flatMap(([title, body]) => (body ? [`${title}\n${indented(body)}`] : []))
      .join("\n\n"),
  );
}

async function tail(id: string, options: CommonOptions & { after?: number; follow: boolean }): Promise<void> {
  const client = await Client.connect(options);
  const { revision, status } = await fetchTask(client, id);
  const stopsAt = !options.follow || ["COMPLETED", "FAILED", "CANCELLED"].includes(status) ? revision : undefined;
  if (stopsAt !== undefined && (options.after ?? -1) >= stopsAt) return;
  for await (const event of followEvents(client, id, options.after)) {
    print(options.json ? JSON.stringify(event) : eventLine(event));
    if (stopsAt === undefined ? ENDINGS.includes(event.type) : event.revision >= stopsAt) return;
  }
}
