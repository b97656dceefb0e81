import type { UIMessage } from "ai";
import type { Message, ToolCall } from "../../../client/types.ts";
import { LimitError, type Limits } from "../../../runtime/core/limits.ts";
import { messageId } from "../core/thread.ts";
import { outcomeText, type TurnUpdate } from "../core/turn.ts";

type Part = UIMessage["parts"][number];

/** The id of the assistant's message that follows the user's at that revision. A resumed stream replaces the one of its id. */
export const replyId = (taskId: string, turnRevision: number) => messageId(taskId, turnRevision, "reply");

/** What has been said and done in a chat. What is still under way, approvals included, comes when the client resumes. */
export async function historyOf(
  taskId: string,
  updates: AsyncIterable<TurnUpdate>,
  limits: Limits,
): Promise<UIMessage[]> {
  const messages: UIMessage[] = [];
  let [turnRevision, bytes] = [0, 0];
  let answer: Part | undefined;
  const addToReply = (part: Part) => {
    if (messages.at(-1)?.role !== "assistant")
      messages.push({ id: replyId(taskId, turnRevision), role: "assistant", parts: [] });
    messages.at(-1)?.parts.push(part);
  };
  for await (const update of updates) {
    const last = messages.at(-1);
    if (update.type === "task") {
      if (last?.role === "assistant") last.metadata = { taskId, revision: update.revision };
      break;
    }
    if (update.type === "rejected")
      for (const message of messages.slice(-2)) message.parts = message.parts.filter((part) => part !== answer);
    if (update.type !== "message" && update.type !== "outcome") continue;
    bytes += Buffer.byteLength(JSON.stringify(update));
    if (bytes > limits.responseBytes)
      throw new LimitError("The chat is too long to send whole", "responseBytes", limits);
    if (update.type === "outcome") addToReply(toolPart(update.call));
    else if (update.message.role === "AGENT") {
      answer = { type: "text", text: update.message.text ?? "", state: "done" };
      addToReply(answer);
    } else {
      turnRevision = update.revision;
      messages.push({ id: messageId(taskId, turnRevision), role: "user", parts: userParts(update.message) });
    }
  }
  return messages;
}

const userParts = ({ text, attachments }: Message): Part[] => [
  ...attachments.map(
    ({ id, name, type }): Part => ({ type: "file", url: `/files/${id}`, filename: name, mediaType: type }),
  ),
  ...(text ? [{ type: "text", text } as const] : []),
];

function toolPart(call: ToolCall): Part {
  const part = {
    type: `tool-${call.tool}`,
    toolCallId: call.id,
    input: call.arguments,
    providerExecuted: true,
  } as const;
  if (call.status === "SUCCEEDED") return { ...part, state: "output-available", output: call.result ?? null };
  if (call.status === "DENIED") return { ...part, state: "output-denied", approval: { id: call.id, approved: false } };
  return { ...part, state: "output-error", errorText: outcomeText(call) };
}
