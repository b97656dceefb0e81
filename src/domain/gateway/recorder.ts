import { chatCalls, chatText, chatTools, isSystem } from "../agent/request/from-chat.ts";
import type { CallPart } from "../agent/request/message.ts";
import type { RelayedEntry, RelayedPrompt } from "../agent/request/relayed.ts";
import { NO_USAGE } from "../agent/usage.ts";
import type { Chat } from "../completions/chat.ts";
import { relayedReply } from "../completions/commands.ts";
import { type LoggedRequest, type PlannedRelay, planRelay } from "../completions/splice.ts";
import type { JsonObject } from "../core/json.ts";
import { sameJson } from "../core/json.ts";
import { supplyOutcome } from "../forks/commands.ts";
import { isName } from "../log/streams.ts";
import { withdrawCalls } from "../task/call-attempts.ts";
import { parseArguments } from "../task/call-payloads.ts";
import { type Call, isOpen } from "../task/calls.ts";
import type { NewTaskEvent, TaskEvent } from "../task/events.ts";
import { type Command, decide, type Moment, type Task } from "../task/task.ts";

/** A call whose result has not been reported within this many steps is withdrawn, so that a task's state stays small. */
const OPEN_STEPS_MAX = 32;

/** The tools that a request offers, or whose calls it reports. Their names are the caller's, and so can be stored in the clear. */
export function toolNamesIn({ fields, messages }: Chat): string[] {
  return [...new Set([...chatTools(fields), ...messages.flatMap(chatCalls)].map(({ name }) => name))].filter(isName);
}

/** What an observed task starts with. `known` counts the messages that this covers. */
export function openingOf({ messages }: Chat): { instructions: string; goal: string | undefined; known: number } {
  const index = messages.findIndex((message) => !isSystem(message));
  const instructions = messages
    .slice(0, index < 0 ? undefined : index)
    .map(chatText)
    .join("\n\n");
  const first = messages[index];
  if (first?.role !== "user") return { instructions, goal: undefined, known: 0 };
  return { instructions, goal: chatText(first).trim() === "" ? "(empty)" : chatText(first), known: index + 1 };
}

/** Turns the new messages of a caller's request into the events that Perdure would have logged of the same run. */
export class Recorder {
  readonly events: TaskEvent[] = [];

  /** `earlier` are stored events: the replies whose calls are open, and those whose texts the request may repeat. */
  constructor(
    public task: Task,
    private base: LoggedRequest | undefined,
    private earlier: TaskEvent[],
    private readonly moment: Moment,
    private readonly redact: (event: NewTaskEvent) => NewTaskEvent,
  ) {}

  apply(command: Command): void {
    const { task, events } = decide(this.task, command, this.moment, this.redact);
    this.task = task;
    this.events.push(...events);
    this.earlier.push(...events.filter(({ type }) => type !== "ModelRequested"));
  }

  /** Records the messages at those indexes, and plans the request that all of them make up. */
  record(head: RelayedPrompt["head"], entries: readonly RelayedEntry[], indexes: readonly number[]): PlannedRelay {
    for (const index of indexes) {
      const message = entries[index]?.message ?? {};
      if (message.role === "assistant") this.recordReply(head, entries.slice(0, index), message);
      else if (message.role === "tool") this.recordResult(message, entries, index);
      else this.recordText(message);
    }
    this.withdrawOldCalls();
    return planRelay(head, entries, this.base, this.earlier);
  }

  /** A reply that did not come through the gateway is the caller's word, and costs nothing. */
  private recordReply(head: RelayedPrompt["head"], before: readonly RelayedEntry[], message: JsonObject): void {
    const { splice, prompt } = planRelay(head, before, this.base, this.earlier);
    const data = { model: head.name, step: this.task.model.steps + 1, attempt: 1, repeats: 0, bytes: prompt.bytes };
    this.apply(() => [{ type: "ModelRequested", data, content: { splice, digest: prompt.digest } }]);
    this.base = { revision: this.task.revision, prompt };
    this.withdrawOldCalls();
    const awaited = new Set(this.task.calls.filter(isOpen).map(({ requestRevision }) => requestRevision));
    this.earlier = this.earlier.filter(({ revision }) => awaited.has(revision));
    const calls = chatCalls(message).map(({ id, name, arguments: written }) => ({
      name,
      arguments: written,
      providerId: id,
    }));
    const response = { reply: { text: chatText(message), calls }, finish: "stop", usage: NO_USAGE } as const;
    const tools = calls.map(({ name }) => (isName(name) ? name : null));
    const shown = { model: head.name, hasText: response.reply.text.trim() !== "", tools, reported: true } as const;
    const { revision } = this.base;
    this.apply((task) => [relayedReply(task, revision, response, shown)]);
  }

  private recordText(message: JsonObject): void {
    this.apply(() => [{ type: "MessageReceived", data: { key: null }, content: { text: chatText(message) } }]);
  }

  /** A second result for one call, as on a branch of the conversation, means that the caller has made the call again. */
  private recordResult(message: JsonObject, entries: readonly RelayedEntry[], index: number): void {
    const reply = entries.findLast(({ message }, at) => at < index && message.role === "assistant");
    const written = chatCalls(reply?.message ?? {}).find(({ id }) => id === message.tool_call_id);
    if (!written) {
      this.recordText(message);
      return;
    }
    const open = this.openCall(written);
    if (!open) {
      const data = { step: this.task.model.steps + 1, tools: [isName(written.name) ? written.name : null] };
      const calls = [{ name: written.name, arguments: written.arguments }];
      this.apply(() => [{ type: "ToolCallsRequested", data, content: { calls } }]);
    }
    const id = open?.id ?? `${this.task.model.steps}.0`;
    this.apply(supplyOutcome(id, { how: "reported" }, { kind: "succeeded", result: chatText(message) }));
  }

  /** Conversations that share a run may have calls with one id, so the reply that this one builds on comes first. */
  private openCall({ id, name, arguments: args }: Omit<CallPart, "type">): Call | undefined {
    const alike = this.task.calls.filter(isOpen).flatMap((call) => {
      const reply = this.earlier.find(({ revision }) => revision === call.requestRevision);
      const logged = reply?.type === "ModelReplied" ? reply.content?.calls[call.index] : undefined;
      if (reply?.type !== "ModelReplied" || logged?.providerId !== id) return [];
      const isSame = logged.name === name && sameJson(parseArguments(logged.arguments), parseArguments(args));
      return [{ call, isOwn: reply.data.request === this.base?.revision, isSame }];
    });
    return (alike.find(({ isOwn }) => isOwn) ?? alike.findLast(({ isSame }) => isSame))?.call;
  }

  private withdrawOldCalls(): void {
    const { calls, model } = this.task;
    this.apply(withdrawCalls(calls.filter((call) => isOpen(call) && call.step <= model.steps - OPEN_STEPS_MAX)));
  }
}
