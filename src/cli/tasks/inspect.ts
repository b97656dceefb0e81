import type { Command } from "commander";
import { hasEnded } from "../../client/follow.ts";
import { endsTask } from "../../domain/task/lifecycle.ts";
import { Client } from "../core/client.ts";
import { eventLine, statusText, usageText } from "../core/describe.ts";
import {
  CheckpointsDocument,
  ChildrenDocument,
  MessageFilesDocument,
  ModelRequestDocument,
  StagesDocument,
  TaskCallsDocument,
  WorkingStateDocument,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand, wholeNumber } from "../core/options.ts";
import { oneLine, print, printResult, sectioned, table } from "../core/output.ts";
import { fetchTask, taskList, taskPart } from "../core/records.ts";
import { credentialRequestsOf, remedyFor } from "../credentials/requests.ts";
import { undosOf, undoTable } from "./compensate.ts";
import { callTable } from "./lists.ts";

export function addInspection(program: Command): void {
  clientCommand(program, "show <task>", "show a task: its state bar, reply, tool calls and checkpoints")
    .option("--at <revision>", "show the task as it was at this revision", wholeNumber(0))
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
    const { modelRequest } = await taskPart(client, ModelRequestDocument, { id, revision: options.request });
    return print(JSON.stringify(modelRequest, null, 2));
  }
  const task = await fetchTask(client, id, options.at);
  const toolCalls = await taskList(client, task, TaskCallsDocument, (part) => part.toolCalls);
  const checkpoints = await taskList(client, task, CheckpointsDocument, (part) => part.checkpoints);
  const children = await taskList(client, task, ChildrenDocument, (part) => part.children);
  const stages = await taskList(client, task, StagesDocument, (part) => part.stages);
  const messages = await taskList(client, task, MessageFilesDocument, (part) => part.messages);
  const attachments = [...messages, ...toolCalls].flatMap((each) => each.attachments);
  const undos = await undosOf(client, task);
  const { state } = await taskPart(client, WorkingStateDocument, { id, at: task.revision });
  const credentialRequests = options.at === undefined ? await credentialRequestsOf(client, task.id) : [];
  const sections = {
    [`Task ${task.id} of ${task.agent}, revision ${task.revision}`]: `${task.stateBar}\nUsage: ${usageText(task)}`,
    Tenant: task.tenant,
    Error: task.error,
    "Retried as": task.retriedAs,
    Credentials: credentialRequests.map(remedyFor).join("\n"),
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
    Attachments: table(attachments.map(({ id, name, type, bytes }) => [id, oneLine(name), type, `${bytes} bytes`])),
    Compensation: undoTable(undos),
    "Tool calls": toolCalls.length > 0 && callTable(toolCalls),
    Checkpoints: table(checkpoints.map(({ revision, label }) => [String(revision), label])),
  };
  printResult(
    options,
    { ...task, state, toolCalls, checkpoints, children, stages, undos, attachments, credentialRequests },
    () => sectioned(sections),
  );
}

async function tail(id: string, options: CommonOptions & { after?: number; follow: boolean }): Promise<void> {
  const client = await Client.connect(options);
  const { revision, status } = await fetchTask(client, id);
  const stopsAt = !options.follow || hasEnded({ status }) ? revision : undefined;
  if (stopsAt !== undefined && (options.after ?? -1) >= stopsAt) return;
  for await (const event of client.events(id, options.after)) {
    print(options.json ? JSON.stringify(event) : eventLine(event));
    if (stopsAt === undefined ? endsTask(event) : event.revision >= stopsAt) return;
  }
}
