/** What a workflow's code has asked for and not yet been given. */

import type { RetryState } from "../../domain/agent/model.ts";
import type { RelayedSplice } from "../../domain/agent/request/relayed.ts";
import type { Chat } from "../../domain/completions/chat.ts";
import type { Json } from "../../domain/core/json.ts";
import { parseJson, sameJson } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { WrittenCall } from "../../domain/task/call-events.ts";
import type { EventOf } from "../../domain/task/events.ts";
import type { StepId } from "../../domain/workflows/commands.ts";
import type { Log } from "../log/log.ts";
import type { StepContext } from "./contract.ts";

interface Promised<Value> {
  resolve(value: Value): void;
  reject(error: unknown): void;
}

export interface StepRequest extends StepId, Promised<unknown> {
  name: string;
  run(context: StepContext): unknown;
  timeoutMs: number;
  retries: number;
  isRead: boolean;
}

export interface CallRequest extends Promised<Json | undefined> {
  name: string;
  input: Json;
}

/** The event that ends a request to a model: its reply, or a refusal that only the code can mend. */
export type ModelOutcome = EventOf<"ModelReplied" | "ModelFailed">;

export interface ModelRequest extends Promised<ModelOutcome> {
  chat: Chat;
  asked: NonNullable<RelayedSplice["asked"]>;
  /** The digest of the conversation up to each message, by which it finds the request that it continues. */
  prefixes: string[];
  retry: RetryState;
  /** The revision of the attempt that is under way. */
  sentAt: number | null;
}

export type Ending =
  | { kind: "returned"; value: Json }
  | { kind: "continued"; value: Json; now: Instant }
  | { kind: "threw"; message: string };

export const stepId = ({ key, nth }: StepId): string => `${key}.${nth}`;

export class OpenRequests {
  readonly steps = new Map<string, StepRequest>();
  /** The calls that are not in the log yet, and by their ids those that are. */
  readonly newCalls = new Set<CallRequest>();
  readonly loggedCalls = new Map<string, CallRequest>();
  readonly models = new Set<ModelRequest>();
  /** The names of the changes that the code has taken and the log lacks, by their keys. */
  readonly changes = new Map<string, string>();
  ending: Ending | undefined;

  get isEmpty(): boolean {
    return this.steps.size + this.newCalls.size + this.loggedCalls.size + this.models.size === 0;
  }

  /** The oldest new call that would be logged as this one was. */
  callLike(written: WrittenCall, log: Log): CallRequest | undefined {
    const stored = (args: string) =>
      parseJson(
        log.redacted({ type: "ToolCallsRequested", content: { calls: [{ arguments: args }] } }).content.calls[0]
          ?.arguments ?? "",
      );
    for (const request of this.newCalls) {
      const args = request.name === written.name ? JSON.stringify(request.input) : undefined;
      if (args && (args === written.arguments || sameJson(stored(args), stored(written.arguments)))) return request;
    }
    return undefined;
  }

  /** A request is known by its conversation, so that a new system prompt or other settings do not stop an open task. */
  modelRequestLike({ model, conversation, whole }: ModelRequest["asked"], attempt: number): ModelRequest | undefined {
    const alike = [...this.models].filter(
      ({ sentAt, asked }) => sentAt === null && asked.model === model && asked.conversation === conversation,
    );
    const isSame = ({ asked }: ModelRequest) => asked.whole === whole;
    const isDue = ({ retry }: ModelRequest) => retry.attempts === attempt - 1;
    return alike.find((each) => isSame(each) && isDue(each)) ?? alike.find(isSame) ?? alike.find(isDue) ?? alike[0];
  }

  /** What the code does that the log has not confirmed, in words that follow "the code". */
  describe(): string {
    const asked = [
      ...[...this.steps.values()].map(({ name }) => stepText(name)),
      ...[...this.newCalls].map(({ name, input }) => callText(name, JSON.stringify(input))),
      ...[...this.models].filter(({ sentAt }) => sentAt === null).map(({ asked }) => modelText(asked.model, "other")),
    ];
    const { ending } = this;
    if (ending?.kind === "threw") return `throws "${singleLine(ending.message, 300)}"`;
    if (ending)
      return ending.kind === "returned" ? `returns ${singleLine(JSON.stringify(ending.value), 300)}` : "starts afresh";
    if (asked.length > 0) return `asks for ${asked.slice(0, 3).join(", and ")}${asked.length > 3 ? ", and more" : ""}`;
    return this.isEmpty ? "waits for something that is not a promise of flow" : "still waits for an earlier call";
  }
}

/** Where the code does something other than the log says. */
export class Mismatch extends Error {
  constructor(
    readonly revision: number,
    readonly step: number,
    /** These follow "the log has" and "the code". */
    readonly logged: string,
    readonly actual: string,
  ) {
    super(`At revision ${revision} the log has ${logged}, but the code ${actual}.`);
  }
}

export const stepText = (name: string): string => `the step "${singleLine(name, 200)}"`;

export const callText = (name: string, written: string): string =>
  `the call ${singleLine(name, 80)} ${singleLine(written, 300)}`;

export const modelText = (model: string, messages: "certain" | "other"): string =>
  `a reply of the model ${singleLine(model, 80)}${messages === "other" ? " to other messages" : ""}`;
