import type { Actor } from "../core/actor.ts";
import { type Json, sameJson } from "../core/json.ts";
import { parseBoundedJson } from "../core/json-size.ts";
import type { Instant } from "../core/time.ts";
import type { Attachment } from "./attachments.ts";
import { withAttachments } from "./attachments.ts";
import type { WrittenCall } from "./call-events.ts";
import { type CallSummary, requestsCalls } from "./calls.ts";
import type { ContentOf, TaskEvent } from "./events.ts";

/** Looks up an event of the task. */
export type EventAt = (revision: number) => TaskEvent | undefined;

/** Providers leave the arguments out, or send nothing, for a tool that takes none. */
export function parseArguments(text: string): Json | undefined {
  return text.trim() === "" ? {} : parseBoundedJson(text);
}

type WrittenAt = Pick<CallSummary, "requestRevision" | "index" | "editRevision">;

/** The call as the model or the requesting code wrote it. */
export function writtenCall(call: WrittenAt, eventAt: EventAt): WrittenCall | undefined {
  const event = eventAt(call.requestRevision);
  return event && requestsCalls(event) ? event.content?.calls[call.index] : undefined;
}

/** The revision of the one event that `argumentsOf` reads. */
export function argumentsRevision(call: CallSummary): number {
  return call.inputRevision ?? call.editRevision ?? call.requestRevision;
}

/** The arguments that the call is shown, approved and run with. Undefined when they are not JSON, or were erased. */
export function argumentsOf(call: CallSummary, eventAt: EventAt): Json | undefined {
  const event = eventAt(argumentsRevision(call));
  if (event?.type === "ToolCallAssessed") return event.content?.input;
  const input = givenIn(event)?.input;
  return input === undefined ? rawArgumentsOf(call, eventAt) : input;
}

/** What the model or the last editor wrote, before the tool's schema filled in, dropped or transformed anything. */
export function rawArgumentsOf(call: WrittenAt, eventAt: EventAt): Json | undefined {
  if (call.editRevision !== null) return givenIn(eventAt(call.editRevision))?.arguments;
  const written = writtenCall(call, eventAt);
  return written && parseArguments(written.arguments);
}

function givenIn(event: TaskEvent | undefined): { arguments?: Json; input?: Json } | null {
  const gives =
    event?.type === "ToolCallEdited" || event?.type === "UndoRequested" || event?.type === "ToolCallReplayed";
  return gives ? event.content : null;
}

export interface Edit {
  by: Actor;
  at: Instant;
  /** Undefined once erased. */
  arguments: Json | undefined;
}

/** The change that a person made to a call's arguments, in this task or in the parent that it replays. */
export function editIn(event: TaskEvent | undefined): Edit | undefined {
  if (event?.type !== "ToolCallEdited" && event?.type !== "ToolCallReplayed") return undefined;
  const by = event.type === "ToolCallEdited" ? event.actor : event.data.editedBy;
  return by && { by, at: event.at, arguments: event.content?.arguments };
}

export function argumentsContent(raw: Json, input: Json = raw): ContentOf<"ToolCallEdited"> {
  return sameJson(raw, input) ? { arguments: raw } : { arguments: raw, input };
}

/** How a call ended. `field` names the part of the event's content that holds the value, when one does. */
export type CallEnding =
  | { ok: true; value: Json; field: "result" | "text" | "payload"; attachments?: Attachment[] }
  | { ok: false; prefix: string; value: string; field?: "message" | "comment" };

export function endingOf(call: Pick<CallSummary, "outcomeRevision">, eventAt: EventAt): CallEnding | undefined {
  const event = call.outcomeRevision === null ? undefined : eventAt(call.outcomeRevision);
  switch (event?.type) {
    case "ToolCallDenied":
      return event.content
        ? { ok: false, prefix: "An approver denied the call: ", value: event.content.comment, field: "comment" }
        : { ok: false, prefix: "An approver denied the call.", value: "" };
    case "TaskForked":
      return {
        ok: false,
        prefix: "The parent had this call under way at the fork, and may have finished it.",
        value: "",
      };
    case "ApprovalExpired":
      return { ok: false, prefix: "The approval expired, so the call was not run.", value: "" };
    case "ToolCallWithdrawn":
      return { ok: false, prefix: "The call was withdrawn, since nothing waited for it any more.", value: "" };
    case "TaskCancelled":
      return { ok: false, prefix: "The task was cancelled before the call finished.", value: "" };
    case "MessageReceived":
      return event.content
        ? { ok: true, value: event.content.text, field: "text", ...withAttachments(event.content.attachments) }
        : undefined;
    case "SignalReceived":
      return event.content ? { ok: true, value: event.content.payload, field: "payload" } : undefined;
    case "ToolCallSucceeded":
    case "ToolCallFailed":
    case "ToolCallRejected":
    case "ToolCallDoubted":
    case "ToolCallResolved":
    case "ToolCallReplayed":
      if (!event.content) return undefined;
      return "result" in event.content
        ? { ok: true, value: event.content.result, field: "result", ...withAttachments(event.content.attachments) }
        : { ok: false, prefix: "", value: event.content.message, field: "message" };
    default:
      return undefined;
  }
}
