import type { Instant } from "../../time.ts";
import type { EventOf, TaskEvent } from "../events.ts";

/** The goal, or a message that did not come by webhook. */
interface UserInput {
  revision: number;
  at: Instant;
}

export interface Conversation {
  /** Whether the task was started as a conversation. */
  started: boolean;
  /** While it is open, a reply waits for the next message instead of ending the task. */
  open: boolean;
  idleMs: number;
  lastActiveAt: Instant;
  lastInput: UserInput;
  /** The latest that a model request has carried. */
  seenInput: UserInput;
  /** Revisions of the goal, messages and notes that no model request has carried yet. */
  unseen: readonly number[];
  /** Those among them that the runtime wrote. */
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
    case "WorkspaceDrifted":
      return {
        ...conversation,
        unseen: [...conversation.unseen, event.revision],
        notes: [...conversation.notes, event.revision],
      };
    case "StageFailed": {
      // Its message repeats the last note, which is about an answer that the restarted stage never sees.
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
