import { hasEnded } from "../../../client/follow.ts";
import type { Client } from "../../../client/methods.ts";
import type { Task, ToolCall, Update } from "../../../client/types.ts";
import { asText } from "../../../domain/core/text.ts";
import { isOpen } from "../../../domain/task/calls.ts";
import { decidable } from "./decisions.ts";

/** A call is told once it no longer waits to start, and its `outcome` once it has one. */
export type TurnUpdate = Update | { type: "outcome"; call: ToolCall } | { type: "end"; task: Task };

/** Why the task has not answered, and will not unless somebody steps in. */
export function troubleOf({ status, waitingFor, stalled, error }: Task): string | undefined {
  const ofChild = "waits for another, which is paused or has spent its budget";
  const stall = stalled && (waitingFor.includes("BUDGET") ? "has spent its budget" : ofChild);
  const trouble = { FAILED: "has failed", PAUSED: "is paused", WAITING: stall }[status as string];
  return trouble ? [`The task ${trouble}.`, error].filter(Boolean).join(" ") : undefined;
}

/** Whether the next move is the caller's, or there is none. Any other wait ends by itself, or by someone else's doing. */
function endsTurn(task: Task, answersChildren: boolean): boolean {
  if (hasEnded(task) || troubleOf(task)) return true;
  const isAsked = task.waitingFor.includes("INPUT") || (answersChildren && task.openQuestions.length > 0);
  return task.status === "WAITING" && (isAsked || decidable(task).length > 0);
}

/** An end user is shown neither a call's result nor its error, and gets only its status. */
export function outcomeText({ status, result, error }: ToolCall): string {
  if (status !== "SUCCEEDED") return error ?? status;
  return result === undefined ? status : asText(result);
}

export interface TurnOptions {
  afterRevision: number;
  /** The ids of the calls that the client has, and of those that it has just decided on. */
  known?: string[];
  decided?: string[];
  /** Whether the protocol can carry an answer to a child's question. */
  answersChildren?: boolean;
  signal: AbortSignal;
}

/** Follows the task from a revision to the end of the turn. */
export async function* turnOf(client: Client, taskId: string, options: TurnOptions): AsyncGenerator<TurnUpdate> {
  const { afterRevision, signal, known = [], decided = [], answersChildren = false } = options;
  const told = new Set(known);
  // A child's calls are not in this task's stream, so they are looked up.
  const ofChildren = new Set(decided.filter((id) => told.has(id) && !id.startsWith(taskId)));
  for await (const update of client.follow(taskId, { afterRevision, signal })) {
    if (update.type === "call") {
      const { call } = update;
      // A question is told as a message.
      if (call.status === "PENDING" || call.status === "AWAITING_APPROVAL" || call.tool === "ask_person") continue;
      if (!told.has(call.id)) yield update;
      told.add(call.id);
      if (!isOpen(call)) yield { type: "outcome", call };
      continue;
    }
    yield update;
    if (update.type !== "task") continue;
    for (const id of ofChildren) {
      const call = await client.call(id);
      if (call && !isOpen(call) && ofChildren.delete(id)) yield { type: "outcome", call };
    }
    if (endsTurn(update.task, answersChildren)) return yield { type: "end", task: update.task };
  }
}
