import { hasEnded } from "../../../client/follow.ts";
import type { Client } from "../../../client/methods.ts";
import type { Task, ToolCall, Update } from "../../../client/types.ts";
import { asText } from "../../../domain/core/text.ts";
import { decidable } from "./decisions.ts";

/** A call is told once it no longer waits to start, and its `outcome` once it has one. */
export type TurnUpdate = Update | { type: "outcome"; call: ToolCall } | { type: "end"; task: Task };

/** Why the task has not answered, and will not unless somebody steps in. */
export function troubleOf({ status, waitingFor, error }: Task): string | undefined {
  const stuck = { FAILED: "has failed", PAUSED: "is paused" }[status as string];
  const trouble = stuck ?? (status === "WAITING" && waitingFor.includes("BUDGET") && "has spent its budget");
  return trouble ? [`The task ${trouble}.`, error].filter(Boolean).join(" ") : undefined;
}

/** Whether the next move is the caller's, or there is none. Any other wait ends by itself, or by someone else's doing. */
export function endsTurn(task: Task): boolean {
  if (hasEnded(task) || troubleOf(task)) return true;
  return task.status === "WAITING" && (task.waitingFor.includes("INPUT") || decidable(task).length > 0);
}

/** An end user is shown neither a call's result nor its error, and gets only its status. */
export function outcomeText({ status, result, error }: ToolCall): string {
  if (status !== "SUCCEEDED") return error ?? status;
  return result === undefined ? status : asText(result);
}

/** Follows the task from a revision to the end of the turn. `known` are the ids of the calls that the client has. */
export async function* turnOf(
  client: Client,
  taskId: string,
  { afterRevision, known = [], signal }: { afterRevision: number; known?: string[]; signal: AbortSignal },
): AsyncGenerator<TurnUpdate> {
  const told = new Set(known);
  for await (const update of client.follow(taskId, { afterRevision, signal })) {
    if (update.type !== "call") {
      yield update;
      if (update.type === "task" && endsTurn(update.task)) return yield { type: "end", task: update.task };
      continue;
    }
    const { call } = update;
    // A question is told as a message.
    if (call.status === "PENDING" || call.status === "AWAITING_APPROVAL" || call.tool === "ask_person") continue;
    if (!told.has(call.id)) yield update;
    told.add(call.id);
    if (call.status !== "RUNNING" && call.status !== "IN_DOUBT") yield { type: "outcome", call };
  }
}
