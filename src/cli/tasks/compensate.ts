import type { Command } from "commander";
import { SYSTEM_CLOCK } from "../../runtime/core/clock.ts";
import { pause } from "../../runtime/core/notifier.ts";
import { Client } from "../core/client.ts";
import { statusText } from "../core/describe.ts";
import { CommandFailure } from "../core/failure.ts";
import {
  CompensateTaskDocument,
  CompensationDocument,
  type TaskFragment,
  type UndoFragment,
  UndosDocument,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { oneLine, printNotice, printResult, table } from "../core/output.ts";
import { taskList, taskPart } from "../core/records.ts";
import { credentialRequestsOf, remedyFor } from "../credentials/requests.ts";

const POLL_MS = 250;

export function addCompensate(program: Command): void {
  clientCommand(program, "compensate <task>", "cancel a task if it is open, and undo its finished calls in reverse")
    .option("--reason <text>", "record this as the task's error, if it is cancelled")
    .option("--detach", "do not wait until the calls are undone")
    .action(compensate);
}

async function compensate(id: string, options: CommonOptions & { reason?: string; detach?: boolean }): Promise<void> {
  const client = await Client.connect(options);
  const { task } = await client.request(CompensateTaskDocument, { id, reason: options.reason });
  if (options.detach) return printResult(options, task, () => `${id}: ${statusText(task)}, being undone`);
  const undos = await undosOf(client, await untilUndone(client, id));
  printResult(options, undos, () => undoTable(undos) || "No call had changed anything.");
  const left = undos.filter(({ status }) => status !== "UNDONE").length;
  if (left > 0) throw new CommandFailure(`${left} of ${undos.length} calls were not undone.`);
}

export async function untilUndone(client: Client, id: string) {
  for (let told = ""; ; await pause(SYSTEM_CLOCK, POLL_MS)) {
    const task = await taskPart(client, CompensationDocument, { id });
    if (task.compensation?.finished) return { ...task, forkId: task.compensation.forkId };
    const [wait = told] = task.stateBar?.match(/^Compensation: waiting .*/m) ?? [];
    if (wait !== told) {
      const remedies = (await credentialRequestsOf(client, id)).map(remedyFor).join(" ");
      printNotice(`${wait}. ${remedies || 'See "perdure calls --status awaiting_approval,in_doubt".'}`);
    }
    told = wait;
  }
}

export function undosOf(client: Client, task: TaskFragment): Promise<UndoFragment[]> {
  return taskList(client, task, UndosDocument, ({ compensation }) => compensation?.calls);
}

export function undoTable(undos: UndoFragment[]): string {
  return table(
    undos.map(({ status, call, undo }) => [call.id, call.tool, status, oneLine(undo?.error ?? call.arguments, 80)]),
  );
}
