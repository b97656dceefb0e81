import type { UIMessageChunk } from "ai";
import type { Task, ToolCall } from "../../../client/types.ts";
import { approvalId, decidable } from "../core/decisions.ts";
import { outcomeText, type TurnUpdate, troubleOf } from "../core/turn.ts";

/** The protocol cannot take text back, so a withdrawn part is marked, for code and for people. */
const WITHDRAWN = { text: " [withdrawn]", providerMetadata: { perdure: { withdrawn: true } } };

/** The server runs every tool, so the client is not to look for one of its own. */
const BY_THE_SERVER = { providerExecuted: true };

const metadataOf = ({ id, revision, status, waitingFor, openQuestions, result }: Task) => ({
  ...{ taskId: id, revision, status, waitingFor, openQuestions },
  ...(result !== null && { result }),
});

/** Turns a turn into one message of the assistant. With no `messageId`, it adds to the message that has the `known` calls. */
export async function* chunksOf(
  turn: AsyncIterable<TurnUpdate>,
  {
    messageId,
    known = [],
    notices,
  }: { messageId: string | undefined; known?: string[] | undefined; notices: string[] },
): AsyncGenerator<UIMessageChunk> {
  let [texts, stepHasCalls] = [0, false];
  // A whole text stays open until something follows it, since verification may yet reject it.
  let [open, isWhole]: [string | undefined, boolean] = [undefined, false];
  function* endText(more = {}): Generator<UIMessageChunk> {
    if (open) yield { type: "text-end", id: open, ...more };
    [open, isWhole] = [undefined, false];
  }
  function* nextStep(): Generator<UIMessageChunk> {
    if (stepHasCalls) yield* [{ type: "finish-step" }, { type: "start-step" }] as const;
    stepHasCalls = false;
  }

  yield { type: "start", ...(messageId && { messageId }) };
  yield { type: "start-step" };
  for (const data of notices) yield { type: "data-notice", data, transient: true };
  for await (const update of turn) {
    switch (update.type) {
      case "text":
        if (isWhole) yield* endText();
        if (!open) {
          yield* nextStep();
          open = `text-${++texts}`;
          yield { type: "text-start", id: open };
        }
        yield { type: "text-delta", id: open, delta: update.text };
        break;
      case "withdrawn":
      case "rejected":
        if (open) yield { type: "text-delta", id: open, delta: WITHDRAWN.text };
        yield* endText({ providerMetadata: WITHDRAWN.providerMetadata });
        break;
      case "message":
        isWhole ||= update.message.role === "AGENT" && open !== undefined;
        break;
      case "call":
        yield* endText();
        stepHasCalls = true;
        yield inputOf(update.call);
        break;
      case "outcome":
        yield outputOf(update.call);
        break;
      case "task":
        yield { type: "message-metadata", messageMetadata: metadataOf(update.task) };
        break;
      case "end": {
        const { task } = update;
        const [trouble, approvals] = [troubleOf(task), decidable(task)];
        yield* endText();
        if (trouble) return yield { type: "error", errorText: trouble };
        for (const { id: toolCallId } of approvals.filter(({ id }) => known.includes(id)))
          yield {
            type: "tool-output-error",
            toolCallId,
            errorText: "The call needs a new decision.",
            ...BY_THE_SERVER,
          };
        // The client sends its answers once every call of the last step has one, so those that still run are kept out of it.
        if (approvals.length > 0) yield* nextStep();
        for (const call of approvals) {
          yield inputOf(call);
          yield { type: "tool-approval-request", toolCallId: call.id, approvalId: approvalId(call, task.revision) };
        }
        yield { type: "finish-step" };
        if (task.status === "CANCELLED") yield { type: "abort", reason: "The task has been cancelled." };
        else yield { type: "finish", finishReason: approvals.length > 0 ? "tool-calls" : "stop" };
      }
    }
  }
}

const inputOf = ({ id, tool, arguments: input, caution }: ToolCall): UIMessageChunk => ({
  ...{ type: "tool-input-available", toolCallId: id, toolName: tool, input, ...BY_THE_SERVER },
  ...(caution && { providerMetadata: { perdure: { caution } } }),
});

function outputOf(call: ToolCall): UIMessageChunk {
  const toolCallId = call.id;
  if (call.status === "DENIED") return { type: "tool-output-denied", toolCallId };
  return call.status === "SUCCEEDED"
    ? { type: "tool-output-available", toolCallId, output: call.result ?? null, ...BY_THE_SERVER }
    : { type: "tool-output-error", toolCallId, errorText: outcomeText(call), ...BY_THE_SERVER };
}
