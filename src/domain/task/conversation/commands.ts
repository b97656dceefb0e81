import { PerdureError } from "../../errors.ts";
import type { TaskDraft } from "../events.ts";
import { requireOpen } from "../lifecycle/commands.ts";
import { isSettled } from "../policy.ts";
import type { Command } from "../task.ts";

export const sendMessage =
  (text: string, key: string | null, delivered?: true): Command =>
  (task) => {
    if (key !== null && task.conversation.keys[key] !== undefined) return [];
    requireOpen(task, "send a message");
    if (text.trim() === "") throw new PerdureError("BAD_USER_INPUT", "The message is empty.");
    return [{ type: "MessageReceived", data: { key, ...(delivered && { delivered }) }, content: { text } }];
  };

/** A conversation that still owes a reply gives it first, and completes then. */
export const closeTask =
  (cause: "request" | "idle"): Command =>
  (task) => {
    if (!task.conversation.started) {
      throw new PerdureError("CONFLICT", `Task ${task.id} is not a conversation. It ends by itself, or by cancelTask.`);
    }
    if (task.life.ending === "COMPLETED") return [];
    requireOpen(task, "close");
    if (!task.conversation.open) return [];
    const closed: TaskDraft = { type: "ConversationClosed", data: { cause }, content: null };
    return isSettled(task) ? [closed, { type: "TaskCompleted", data: {}, content: null }] : [closed];
  };
