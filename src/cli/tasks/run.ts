import type { Command } from "commander";
import type { Json } from "../../domain/core/json.ts";
import { PRIORITIES } from "../../domain/task/events.ts";
import { attachOption, uploadAll } from "../attachments/upload.ts";
import { Client } from "../core/client.ts";
import { statusText, usageText } from "../core/describe.ts";
import { CommandFailure } from "../core/failure.ts";
import { type Priority, StartTaskDocument, type TaskFragment, TurnDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand, jsonValue, oneOf } from "../core/options.ts";
import { print, printNotice, printResult } from "../core/output.ts";
import { mayInspect } from "../core/records.ts";
import { ask, isInteractive } from "../core/terminal.ts";
import { followTask, terminalPrompts } from "./interactive.ts";

interface RunOptions extends CommonOptions {
  subject?: string;
  input?: Json;
  context?: Json;
  conversation?: boolean;
  thread?: string;
  priority?: Priority;
  idempotencyKey?: string;
  detach?: boolean;
  attach?: string[];
}

export function addRun(program: Command): void {
  clientCommand(program, "run <agent> [goal...]", "start a task and follow it; on a terminal, ask for its approvals")
    .option("--subject <subject>", "the end user that the task is about")
    .option("--input <json>", "a workflow's input, which needs no goal", jsonValue)
    .addOption(attachOption())
    .option("--context <json>", "trusted values for tools and approval rules", jsonValue)
    .option("--conversation", "wait for another message after each reply")
    .option("--thread <name>", "begin the conversation of this name, or go on with it")
    .option("--priority <priority>", "urgent, high, normal or low", oneOf(PRIORITIES))
    .option("--idempotency-key <key>", "repeating a key returns the same task")
    .option("--detach", "print the task's id, and do not follow it")
    .action(run);
}

async function run(agent: string, words: string[], options: RunOptions): Promise<void> {
  const client = await Client.connect(options);
  const { subject, context, conversation, thread, priority, idempotencyKey } = options;
  const inspects = await mayInspect(client);
  if (!inspects && !options.detach)
    throw new CommandFailure("This token may not follow a task's events. Pass --detach.");
  const attachments = await uploadAll(client, options.attach ?? [], { subject });
  const input = {
    agent,
    goal: words.join(" "),
    input: options.input,
    attachments,
    subject,
    context,
    conversation,
    thread,
    priority,
    idempotencyKey,
  };
  const { task: started } = await client.request(StartTaskDocument, { input, inspects });
  if (options.detach) return printResult(options, started, () => started.id);

  if (!options.json) print(`Task ${started.id}`);
  if (started.status === "QUEUED" && started.error) printNotice(started.error);
  const nextMessage = async () => (isInteractive() ? (await ask("\nYou: "))?.trim() || undefined : undefined);
  const turn = thread === undefined ? undefined : (await client.request(TurnDocument, { id: started.id })).task;
  const prompts = { ...terminalPrompts(client, options.json), nextMessage, quietBefore: turn?.turnRevision };
  const task = await followTask(client, started.id, prompts);
  printResult(options, task, () => `\n${statusText(task)}: ${usageText(task)}`);
  if (task.stateBar?.includes("\nWorkspace: "))
    printNotice(`Some of its files are not in the log. "perdure files ${task.id}" says where they are.`);
  if (task.question !== null)
    printNotice(`To answer: perdure send ${task.id} --question ${task.questionRevision} <text>`);
  if (task.status !== "COMPLETED" && !(task.status === "WAITING" && task.waitingFor.includes("INPUT"))) {
    throw new CommandFailure(whyStopped(task));
  }
}

function whyStopped({ id, status, error }: TaskFragment): string {
  if (status === "WAITING") return error ?? `The task has spent its budget. Raise it with "perdure budget ${id}".`;
  const remedy = status === "PAUSED" ? ` Carry on with "perdure resume ${id}".` : "";
  return `${error ?? `The task is ${status}.`}${remedy}`;
}
