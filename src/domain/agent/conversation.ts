import { badInput, PerdureError } from "../core/errors.ts";
import type { Instant } from "../core/time.ts";
import type { Attachment } from "../task/attachments.ts";
import { withAttachments } from "../task/attachments.ts";
import type { EventOf, NewTaskEvent, TaskEvent } from "../task/events.ts";
import { requireOpen } from "../task/lifecycle.ts";
import type { Command, Task } from "../task/task.ts";
import { type Wait, waitsFor } from "../task/waits.ts";
import { hasFinalAnswer } from "./policy.ts";

/** The goal, or a message that a user sent. A webhook's message does not count. */
interface UserInput {
  revision: number;
  at: Instant;
}

export interface Conversation {
  /** Whether the task was started as a conversation. */
  started: boolean;
  /** While the conversation is open, the task waits for the next message after a reply instead of ending. */
  open: boolean;
  idleMs: number;
  lastActiveAt: Instant;
  lastInput: UserInput;
  /** The latest user input that a model request has included. */
  seenInput: UserInput;
  /** The revisions of the goal, messages and notes that no model request has included yet. */
  unseen: readonly number[];
  /** The revisions in `unseen` that are notes from the runtime. */
  notes: readonly number[];
  /** The revision of each message that came with an idempotency key. */
  keys: Readonly<Record<string, number>>;
  /** The revision of the latest reply that had text. */
  replyRevision: number | null;
}

export function initialConversation({ data, at, revision }: EventOf<"TaskStarted">): Conversation {
  return {
    started: data.conversation,
    open: data.conversation,
    idleMs: data.idleMs,
    lastActiveAt: at,
    lastInput: { revision, at },
    seenInput: { revision, at },
    unseen: [revision],
    notes: [],
    keys: {},
    replyRevision: null,
  };
}

export function evolveConversation(conversation: Conversation, event: TaskEvent): Conversation {
  switch (event.type) {
    case "MessageReceived":
      return {
        ...conversation,
        unseen: [...conversation.unseen, event.revision],
        lastInput: event.data.delivered ? conversation.lastInput : { revision: event.revision, at: event.at },
        keys: event.data.key ? { ...conversation.keys, [event.data.key]: event.revision } : conversation.keys,
      };
    case "ModelRequested":
      return { ...conversation, unseen: [], notes: [], seenInput: conversation.lastInput };
    case "VerificationFailed":
      return withNote(conversation, event.revision);
    case "TaskForked": {
      const { revision, at, data } = event;
      const lastInput = data.editsGoal ? { revision, at } : conversation.lastInput;
      const forked = { ...conversation, keys: {}, lastActiveAt: at, lastInput };
      return data.noted ? withNote(forked, revision) : forked;
    }
    case "StageFailed": {
      // The failure's message repeats the last note, which is about an answer that the restarted stage never sees.
      const messages = conversation.unseen.filter((revision) => !conversation.notes.includes(revision));
      return { ...conversation, unseen: [...messages, event.revision], notes: [event.revision] };
    }
    case "WaitAnswered":
      return { ...conversation, unseen: conversation.unseen.filter((revision) => revision !== event.data.source) };
    case "ToolCallReplayed":
      // The answer to a question may have come before the fork, and is then a message that this call has taken.
      return {
        ...conversation,
        unseen: conversation.unseen.filter(
          (revision) => event.data.tool !== "ask_person" || revision !== event.data.sourceRevision,
        ),
      };
    case "ModelReplied":
      return {
        ...conversation,
        lastActiveAt: event.at,
        replyRevision: event.data.hasText ? event.revision : conversation.replyRevision,
      };
    case "TaskResumed":
      return { ...conversation, lastActiveAt: event.at };
    case "ConversationClosed":
      return { ...conversation, open: false };
    default:
      return conversation;
  }
}

/** Makes the next request show the `message` of the event at `revision` to the model, as a note from the runtime. */
export function withNote(conversation: Conversation, revision: number): Conversation {
  return { ...conversation, unseen: [...conversation.unseen, revision], notes: [...conversation.notes, revision] };
}

interface MessageOptions {
  /** Set if the message came by webhook. */
  delivered?: true | undefined;
  attachments?: readonly Attachment[] | undefined;
}

export const sendMessage =
  (text: string, key: string | null, { delivered, attachments }: MessageOptions = {}): Command =>
  (task) => {
    if (key !== null && task.conversation.keys[key] !== undefined) return [];
    requireOpen(task, "send a message");
    const [refusal] = task.features.flatMap((feature) => feature.refusesMessage?.(task) ?? []);
    if (refusal) throw new PerdureError("CONFLICT", refusal);
    if (text.trim() === "" && !attachments?.length) throw badInput("The message is empty.");
    return [
      {
        type: "MessageReceived",
        data: { key, ...(delivered && { delivered }) },
        content: { text, ...withAttachments(attachments) },
      },
    ];
  };

/** Sends a message that answers one particular question, so that it is never taken for the answer to the next. */
export const answerQuestion =
  (question: number, text: string, key: string | null, options?: MessageOptions): Command =>
  (task, moment) => {
    const [message] = sendMessage(text, key, options)(task, moment);
    if (message?.type !== "MessageReceived") return [];
    if (!waitsFor(task, "INPUT").some(({ revision }) => revision === question)) {
      throw new PerdureError(
        "CONFLICT",
        `Task ${task.id} has no open question at revision ${question}, so the answer was not sent. Look at the task again.`,
      );
    }
    return [{ ...message, data: { ...message.data, question } }];
  };

/** The first message after a question answers it, unless that message names another question. */
export function answerToQuestion({ conversation, waits }: Task, wait: Wait): number | undefined {
  const isFree = (revision: number) =>
    !conversation.notes.includes(revision) && !waits.open.some(({ answer }) => answer === revision);
  return conversation.unseen.find((revision) => revision > wait.revision && isFree(revision));
}

/** Closes a conversation. If the model still owes a reply, the task completes after that reply. */
export const closeTask =
  (cause: "request" | "idle"): Command =>
  (task) => {
    if (!task.conversation.started) {
      throw new PerdureError("CONFLICT", `Task ${task.id} is not a conversation. It ends by itself, or by cancelTask.`);
    }
    if (task.lifecycle.ending === "COMPLETED") return [];
    requireOpen(task, "close");
    if (!task.conversation.open) return [];
    const closed: NewTaskEvent = { type: "ConversationClosed", data: { cause }, content: null };
    return task.hasLoop && hasFinalAnswer(task)
      ? [closed, { type: "TaskCompleted", data: {}, content: null }]
      : [closed];
  };
