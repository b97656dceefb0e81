import type { AGUIEvent, AssistantMessage, Message } from "@ag-ui/core";
import type { Message as Said, Task, ToolCall } from "../../../client/types.ts";
import { decidable } from "../core/decisions.ts";
import { messageId } from "../core/thread.ts";
import { outcomeText, type TurnUpdate, troubleOf } from "../core/turn.ts";
import { interruptsOf } from "./interrupts.ts";

/** The SDK's events, with a plain string in the place of its enum, which exists only once the SDK is loaded. */
type Plain<Event> = Event extends { type: string } ? Omit<Event, "type"> & { type: `${Event["type"]}` } : never;
export type AgUiEvent = Plain<AGUIEvent>;

interface Run {
  threadId: string;
  runId: string;
  taskId: string;
  /** The messages that the client has. */
  messages: Message[];
  /** Whether the turn tells the whole thread, which then takes their place. */
  isWhole: boolean;
  readState(task: Task): Promise<object>;
}

/** Turns a turn into AG-UI's events. It keeps the messages as the client then has them, since only a snapshot can remove one. */
export class RunEvents {
  private messages: Message[];
  private draft: AssistantMessage | undefined;
  /** The agent's last whole message, which verification may yet reject. */
  private answer: AssistantMessage | undefined;

  constructor(private readonly run: Run) {
    this.messages = run.isWhole ? [] : [...run.messages];
  }

  async *of(turn: AsyncIterable<TurnUpdate>, notices: string[]): AsyncGenerator<AgUiEvent> {
    const { threadId, runId, isWhole, readState } = this.run;
    yield { type: "RUN_STARTED", threadId, runId };
    for (const value of notices) yield { type: "CUSTOM", name: "notice", value };
    let [isLive, state] = [!isWhole, ""];
    for await (const update of turn) {
      const events = [...this.eventsOf(update, isLive)];
      if (isLive) yield* events;
      if (update.type !== "task") continue;
      // The client keeps the messages that it knows in their places, and puts the others last, so it must drop its own first.
      if (!isLive && this.run.messages.length > 0) yield { type: "MESSAGES_SNAPSHOT", messages: [] };
      if (!isLive) yield { type: "MESSAGES_SNAPSHOT", messages: this.messages };
      isLive = true;
      const snapshot = await readState(update.task);
      if (JSON.stringify(snapshot) !== state) yield { type: "STATE_SNAPSHOT", snapshot };
      state = JSON.stringify(snapshot);
    }
  }

  private *eventsOf(update: TurnUpdate, isLive: boolean): Generator<AgUiEvent> {
    const { taskId } = this.run;
    switch (update.type) {
      case "text":
        if (!this.draft) {
          this.draft = { id: messageId(taskId, update.revision, this.messages.length), role: "assistant", content: "" };
          this.messages.push(this.draft);
          yield { type: "TEXT_MESSAGE_START", messageId: this.draft.id, role: "assistant" };
        }
        this.draft.content += update.text;
        return yield { type: "TEXT_MESSAGE_CONTENT", messageId: this.draft.id, delta: update.text };
      case "withdrawn":
        this.messages = this.messages.filter((message) => message !== this.draft);
        yield* this.endDraft();
        return yield { type: "MESSAGES_SNAPSHOT", messages: this.messages };
      case "message":
        if (update.message.role === "AGENT") {
          this.answer = this.draft;
          yield* this.endDraft();
        } else if (!isLive) this.messages.push(userMessage(taskId, update.message));
        return;
      case "rejected":
        this.messages = this.messages.filter((message) => message !== this.answer);
        return yield { type: "MESSAGES_SNAPSHOT", messages: this.messages };
      case "call":
        return yield* this.call(update.call);
      case "outcome": {
        const { call } = update;
        const result = { toolCallId: call.id, role: "tool", content: outcomeText(call) } as const;
        this.messages.push({ ...result, id: messageId(call.id, "result") });
        return yield { ...result, type: "TOOL_CALL_RESULT", messageId: messageId(call.id, "result") };
      }
      case "end":
        return yield* this.end(update.task);
    }
  }

  private *endDraft(): Generator<AgUiEvent> {
    if (this.draft) yield { type: "TEXT_MESSAGE_END", messageId: this.draft.id };
    this.draft = undefined;
  }

  private *call(call: ToolCall): Generator<AgUiEvent> {
    const holder = holderOf(call);
    this.messages.push(holder);
    yield { type: "TOOL_CALL_START", toolCallId: call.id, toolCallName: call.tool, parentMessageId: holder.id };
    yield { type: "TOOL_CALL_ARGS", toolCallId: call.id, delta: JSON.stringify(call.arguments) };
    yield { type: "TOOL_CALL_END", toolCallId: call.id };
  }

  private *end(task: Task): Generator<AgUiEvent> {
    const { threadId, runId } = this.run;
    const trouble = troubleOf(task);
    yield* this.endDraft();
    if (trouble) return yield { type: "RUN_ERROR", message: trouble, code: task.status };
    const finished = { type: "RUN_FINISHED", threadId, runId } as const;
    if (task.status === "CANCELLED") return yield { ...finished, outcome: { type: "cancelled" } };
    for (const call of decidable(task)) {
      const holder = holderOf(call);
      const shown = this.messages.findIndex(({ id }) => id === holder.id);
      if (shown < 0) yield* this.call(call);
      else {
        // It may have been edited since the client got it.
        this.messages[shown] = holder;
        yield { type: "MESSAGES_SNAPSHOT", messages: this.messages };
      }
    }
    const interrupts = interruptsOf(task);
    if (interrupts.length > 0) return yield { ...finished, outcome: { type: "interrupt", interrupts } };
    yield { ...finished, outcome: { type: "success" }, ...(task.result !== null && { result: task.result }) };
  }
}

const holderOf = ({ id, tool: name, arguments: given }: ToolCall): AssistantMessage => ({
  id: messageId(id),
  role: "assistant",
  toolCalls: [{ id, type: "function", function: { name, arguments: JSON.stringify(given) } }],
});

function userMessage(taskId: string, { revision, text, attachments }: Said): Message {
  const files = attachments.map(({ id, name, type }) => ({
    type: (["image", "audio", "video"] as const).find((kind) => type.startsWith(kind)) ?? ("document" as const),
    source: { type: "url", value: `/files/${id}`, mimeType: type } as const,
    metadata: { filename: name },
  }));
  const content = files.length > 0 ? [{ type: "text" as const, text: text ?? "" }, ...files] : (text ?? "");
  return { id: messageId(taskId, revision), role: "user", content };
}
