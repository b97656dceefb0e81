import { messageOf } from "../../domain/core/errors.ts";
import { credentialText } from "../../domain/credentials/credential.ts";
import { endsTask } from "../../domain/task/lifecycle.ts";
import { KeyedLock } from "../../runtime/core/keyed-lock.ts";
import type { Client } from "../core/client.ts";
import { progressLine } from "../core/describe.ts";
import { CommandFailure } from "../core/failure.ts";
import { type CallFragment, ResumeTaskDocument, SendMessageDocument, type TaskFragment } from "../core/operations.ts";
import { print, printNotice } from "../core/output.ts";
import { type EventRecord, fetchCall, fetchTask } from "../core/records.ts";
import { credentialRequestsOf, remedyFor } from "../credentials/requests.ts";
import { askAboutChecks, askForApproval } from "./approval-prompt.ts";
import { ReplyPrinter } from "./reply-printer.ts";

/** How a command answers the approvals and questions of the task that it follows. */
interface Prompts {
  quiet: boolean;
  onApproval(call: CallFragment): Promise<void>;
  /** Says whether the checks of an answer may run the command that the task has paused for. */
  allowsChecks(problem: string): Promise<boolean>;
  /** Returns the next message of a conversation, or undefined to leave it waiting. */
  nextMessage(): Promise<string | undefined>;
  /** The revision before which nothing is printed. What the task still waits for from then is offered all the same. */
  quietBefore?: number | undefined;
}

const MAY_STILL_WAIT = ["ToolCallAssessed", "ChildCreated", "TaskPaused", "TaskReleased"];

/** Asks the person at the terminal, if there is one, and leaves a conversation waiting. */
export function terminalPrompts(client: Client, quiet = false): Prompts {
  return {
    quiet,
    onApproval: (call) => askForApproval(client, call),
    allowsChecks: askAboutChecks,
    nextMessage: async () => undefined,
  };
}

/** Follows a task until it ends or needs something that `prompts` cannot give, and returns its state at that point. */
export async function followTask(client: Client, id: string, prompts: Prompts, after = -1): Promise<TaskFragment> {
  const leaving = new AbortController();
  const replies = prompts.quiet ? undefined : new ReplyPrinter();
  const listening = replies?.listen(client, id, leaving.signal);
  const promptLock = new KeyedLock();
  /** Child tasks are followed too, and the lock makes their prompts appear one at a time. */
  const follow = async (taskId: string, isRoot: boolean): Promise<void> => {
    for await (const event of client.events(taskId, isRoot ? after : -1, leaving.signal)) {
      const isPast = isRoot && event.revision < (prompts.quietBefore ?? 0);
      if (isPast && !MAY_STILL_WAIT.includes(event.type)) continue;
      if (isRoot && !isPast) replies?.onEvent(event);
      const line = prompts.quiet || isPast || !(isRoot || event.type === "WaitBegan") ? undefined : progressLine(event);
      if (line) print(line);
      if (event.type === "ChildCreated")
        follow(String(event.data.child), false).catch((error) => printNotice(messageOf(error)));
      if (endsTask(event)) return;
      if (!(await promptLock.run("", () => hasStopped(client, taskId, event, prompts)))) continue;
      if (isRoot) return;
      printNotice(`  A child task needs a person: perdure show ${taskId}`);
    }
  };
  try {
    await follow(id, true);
    return await fetchTask(client, id);
  } finally {
    leaving.abort();
    await listening;
  }
}

async function hasStopped(client: Client, id: string, { type, data, revision }: EventRecord, prompts: Prompts) {
  if (type === "ToolCallAssessed" && data.approval) {
    const call = await fetchCall(client, `${id}.${data.call}`);
    if (call.status === "AWAITING_APPROVAL") await prompts.onApproval(call);
  }
  if (type === "ChecksHeld") await offerChecks(client, id, prompts);
  if (type === "CredentialAwaited") {
    const request = (await credentialRequestsOf(client, id)).find(({ name }) => name === data.name);
    if (request) printNotice(`  The task waits for ${credentialText(request.name)}. ${remedyFor(request)}`);
  }
  if (type === "ToolCallDoubted")
    printNotice(`  Find out what happened, then: perdure resolve ${id}.${data.call} succeeded|failed|retry`);
  const isPast = revision < (prompts.quietBefore ?? 0);
  const waits = Array.isArray(data.waitingFor) ? data.waitingFor.filter((reason) => !isPast || reason !== "INPUT") : [];
  if (type !== "TaskPaused" && !waits.includes("BUDGET") && !waits.includes("INPUT")) return false;

  // The event may be outdated, as when an idempotency key led to a task that has moved on since.
  const task = await fetchTask(client, id);
  if (task.status === "PAUSED" || task.waitingFor.includes("BUDGET")) return true;
  if (task.revision !== revision || !task.waitingFor.includes("INPUT")) return false;
  const text = await prompts.nextMessage();
  if (text === undefined) return true;
  try {
    await client.request(SendMessageDocument, { id, text, question: task.questionRevision });
  } catch (error) {
    // Someone else answered meanwhile, and the events that follow say what is asked next.
    if (!(error instanceof CommandFailure && error.code === "CONFLICT")) throw error;
    printNotice(error.message);
  }
  return false;
}

async function offerChecks(client: Client, id: string, prompts: Prompts): Promise<void> {
  const { status, error } = await fetchTask(client, id);
  if (status === "PAUSED" && (await prompts.allowsChecks(error ?? "")))
    await client.request(ResumeTaskDocument, { id });
}
