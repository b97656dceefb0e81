import type { Command } from "commander";
import type { Json } from "../../domain/core/json.ts";
import { Client } from "../core/client.ts";
import { eventLine, statusText, usageText } from "../core/describe.ts";
import { ENDINGS, followEvents } from "../core/follow.ts";
import { type CommonOptions, clientCommand, wholeNumber } from "../core/options.ts";
import { oneLine, print, printResult, sectioned, table } from "../core/output.ts";
import { CALL_FIELDS, type CallRecord, fetchTask, type TaskRecord, taskList, taskPart } from "../core/records.ts";
import { undosOf, undoTable } from "./compensate.ts";
import { callTable } from "./lists.ts";

const STATE_FIELDS = `state { phase plan { id title status after } facts { id text toolCallId } hypotheses { id text }
  changedFiles lastError fields version }`;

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
  const toolCalls = await taskList<CallRecord>(client, task, ["toolCalls"], CALL_FIELDS);
  const checkpoints = await taskList<{ revision: number; label: string }>(
    client,
    task,
    ["checkpoints"],
    "revision label",
  );
  const children = await taskList<TaskRecord>(client, task, ["children"], "id agent goal status waitingFor");
  type Stage = { name: string; attempt: number; status: string; output: Json; error: string | null };
  const stages = await taskList<Stage>(client, task, ["stages"], "name attempt status output error");
  const undos = await undosOf(client, task);
  const { state } = await taskPart<{ state: Json }>(client, id, STATE_FIELDS, { at: task.revision });
  const sections = {
    [`Task ${task.id} of ${task.agent}, revision ${task.revision}`]: `${task.stateBar}\nUsage: ${usageText(task)}`,
    Error: task.error,
    Reply: task.reply,
    Question: task.question && `${task.question} (--question ${task.questionRevision})`,
    Result: task.result !== null && JSON.stringify(task.result, null, 2),
    Stages: table(
      stages.map(({ name, attempt, status, output, error }) => [
        name,
        `attempt ${attempt}`,
        status,
        oneLine(error ?? output ?? ""),
      ]),
    ),
    Children: table(
      children.map((child) => [child.id, child.agent, statusText(child), oneLine(child.goal ?? "(erased)", 50)]),
    ),
    Compensation: undoTable(undos),
    "Tool calls": toolCalls.length > 0 && callTable(toolCalls),
    Checkpoints: table(checkpoints.map(({ revision, label }) => [String(revision), label])),
  };
  printResult(options, { ...task, state, toolCalls, checkpoints, children, stages, undos }, () => sectioned(sections));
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
