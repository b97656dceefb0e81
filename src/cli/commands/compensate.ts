import type { Command } from "commander";
import type { Json } from "../../domain/core/json.ts";
import { pause } from "../../runtime/core/notifier.ts";
import { Client } from "../core/client.ts";
import { statusText } from "../core/describe.ts";
import { CommandFailure } from "../core/failure.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { oneLine, printNotice, printResult, table } from "../core/output.ts";
import { mutate, TASK_FIELDS, type TaskRecord, taskList, taskPart } from "../core/records.ts";

interface UndoRecord {
  status: string;
  call: { id: string; tool: string; arguments: Json };
  undo: { id: string; status: string; error: string | null } | null;
}

const POLL_MS = 250;

export function addCompensate(program: Command): void {
  clientCommand(program, "compensate <task>", "cancel a task if it is open, and undo its finished calls in reverse")
    .option("--reason <text>", "kept as the task's error, if it is cancelled")
    .option("--detach", "do not wait for the end")
    .action(compensate);
}

async function compensate(id: string, options: CommonOptions & { reason?: string; detach?: boolean }): Promise<void> {
  const client = await Client.connect(options);
  let task = await mutate<TaskRecord>(
    client,
    "compensateTask",
    { taskId: ["ID!", id], reason: ["String", options.reason] },
    TASK_FIELDS,
  );
  if (options.detach) return printResult(options, task, () => `${id}: ${statusText(task)}, being undone`);
  task = await untilUndone(client, task);
  const undos = await undosOf(client, task);
  printResult(options, undos, () => undoTable(undos) || "No call had changed anything.");
  const left = undos.filter(({ status }) => status !== "UNDONE").length;
  if (left > 0) throw new CommandFailure(`${left} of ${undos.length} calls were not undone.`);
}

export async function untilUndone(client: Client, { id }: TaskRecord): Promise<TaskRecord> {
  for (let told = ""; ; await pause(POLL_MS)) {
    const task = await taskPart<TaskRecord & { compensation: { finished: boolean } }>(
      client,
      id,
      `${TASK_FIELDS} compensation { finished }`,
    );
    if (task.compensation.finished) return task;
    const [wait = told] = /^Compensation: waiting .*/m.exec(task.stateBar) ?? [];
    if (wait !== told) printNotice(`${wait}. See "perdure calls --status awaiting_approval,in_doubt".`);
    told = wait;
  }
}

export function undosOf(client: Client, task: TaskRecord): Promise<UndoRecord[]> {
  return taskList(
    client,
    task,
    ["compensation", "calls"],
    "status call { id tool arguments } undo { id status error }",
  );
}

export function undoTable(undos: UndoRecord[]): string {
  return table(
    undos.map(({ status, call, undo }) => [call.id, call.tool, status, oneLine(undo?.error ?? call.arguments, 80)]),
  );
}
