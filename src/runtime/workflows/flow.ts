import { NO_ATTEMPTS } from "../../domain/agent/model.ts";
import { conversationDigests, readChat } from "../../domain/completions/chat.ts";
import { sha256 } from "../../domain/core/digest.ts";
import type { Json } from "../../domain/core/json.ts";
import { CENTURY_MS, type Instant, isoTime, parseDuration } from "../../domain/core/time.ts";
import { MAX_TIMER_MS } from "../core/clock.ts";
import type { Limits } from "../core/limits.ts";
import type { TaskContext } from "../tools/contract.ts";
import type { Duration, Flow, StepOptions } from "./contract.ts";
import { openAiOptions } from "./openai-client.ts";
import { type ModelOutcome, type OpenRequests, stepId } from "./requests.ts";
import { sdkModel } from "./sdk-model.ts";
import { storable } from "./values.ts";

/** What a `Flow` needs of the execution that it belongs to. */
export interface FlowHost {
  open: OpenRequests;
  /** These change as the log is replayed. */
  context(): TaskContext;
  now(): Instant;
  goal: string;
  limits: Limits;
  /** It is the same on every replay of one round. */
  seed: string;
  /** A keyed digest of a name that the code has given. */
  keyOf(name: string): string;
  takesChange(key: string): boolean;
  isInStep(): boolean;
  /** Called when the code has asked for something. */
  notify(): void;
}

const STEP_TIMEOUT_MS = 300_000;
const NAME_MAX_CHARS = 200;

export function createFlow(host: FlowHost): Flow {
  const { open } = host;
  const named = new Map<string, { key: string; count: number }>();
  const changes = new Map<string, boolean>();
  let draws = 0;

  function requireOutsideStep(): void {
    if (host.isInStep()) throw new Error("A step cannot use flow, since a replay does not run the step again.");
  }

  /** A request that the code makes after its end is never answered. */
  function request<Value>(add: (promised: { resolve(value: Value): void; reject(error: unknown): void }) => void) {
    const promise = new Promise<Value>((resolve, reject) => {
      requireOutsideStep();
      if (open.ending) return;
      add({ resolve, reject });
      host.notify();
    });
    // The code may await it much later, or never.
    promise.catch(() => {});
    return promise;
  }

  // biome-ignore lint/suspicious/noExplicitAny: the caller names the type of the result
  const call = (name: string, input: () => unknown): Promise<any> =>
    request<Json | undefined>((promised) =>
      open.newCalls.add({
        ...promised,
        name: nameOf("tool", name),
        input: storable(`The input of ${name}`, input(), host.limits),
      }),
    );

  const complete = (model: string) => (body: Json) =>
    request<ModelOutcome>((promised) => {
      const chat = readChat(body);
      const prefixes = conversationDigests(chat.messages);
      const asked = { model, conversation: prefixes.at(-1) ?? "", whole: sha256(JSON.stringify(chat)) };
      open.models.add({ ...promised, chat, asked, prefixes, retry: NO_ATTEMPTS, sentAt: null });
    });

  return {
    ...host.context(),
    get taskId() {
      return host.context().taskId;
    },
    goal: host.goal,

    step: (name, run, options = {}) =>
      request<unknown>(({ resolve, reject }) => {
        if (typeof run !== "function") throw new TypeError(`The step "${name}" needs a function to run.`);
        const { timeoutMs, retries, isRead } = stepRules(options);
        const known = named.get(name) ?? { key: host.keyOf(nameOf("step", name)), count: 0 };
        named.set(name, known);
        const step = { resolve, reject, timeoutMs, retries, isRead, key: known.key, nth: known.count++, name, run };
        open.steps.set(stepId(step), step);
      }) as Promise<never>,

    tool: (name, input = {}) => call(name, () => input),
    agent: (agent, work) =>
      call("delegate", () => (typeof work === "string" ? { agent, goal: work } : { agent, input: work ?? {} })),
    sleep: (until) =>
      call("sleep", () => (until instanceof Date ? { until: isoTime(+until) } : { duration: durationText(until) })),
    signal: (name: string | readonly string[], { timeout }: { timeout?: Duration } = {}) =>
      call("wait_for_signal", () => ({
        ...(typeof name === "string" ? { name } : { name: name[0], or: name.slice(1) }),
        ...timeoutField(timeout),
      })),
    ask: (question, { timeout } = {}) => call("ask_person", () => ({ question, ...timeoutField(timeout) })),

    now() {
      requireOutsideStep();
      return host.now();
    },
    random() {
      requireOutsideStep();
      return Number.parseInt(sha256(`${host.seed} ${draws++}`).slice(0, 13), 16) / 2 ** 52;
    },
    changed(name) {
      requireOutsideStep();
      const known = changes.get(name);
      if (known !== undefined) return known;
      const key = host.keyOf(nameOf("change", name));
      const isTaken = host.takesChange(key);
      changes.set(name, isTaken);
      if (isTaken) open.changes.set(key, name);
      return isTaken;
    },
    continueAsNew: (input) =>
      request<never>(() => {
        open.ending = {
          kind: "continued",
          value: storable("The value to carry over", input, host.limits),
          now: host.now(),
        };
      }),

    openai: (model = "default") => openAiOptions(model, complete(model)),
    model: (model = "default") => sdkModel(model, complete(model)),
  };
}

function nameOf(what: string, name: unknown): string {
  if (typeof name === "string" && name !== "" && name.length <= NAME_MAX_CHARS) return name;
  throw new TypeError(`A ${what}'s name is a text of 1 to ${NAME_MAX_CHARS} characters.`);
}

function stepRules({ timeout = STEP_TIMEOUT_MS, retries = 0, effect, ...rest }: StepOptions) {
  for (const name in rest) throw new TypeError(`A step has no option "${name}". It has timeout, retries and effect.`);
  if (effect !== undefined && effect !== "read")
    throw new TypeError('A step\'s effect can only be "read". Use a tool for any other.');
  if (!Number.isInteger(retries) || retries < 0) throw new TypeError("A step's retries are a whole number from 0 up.");
  return { timeoutMs: Math.min(millisecondsOf(timeout), MAX_TIMER_MS), retries, isRead: effect === "read" };
}

/** A number below zero counts as zero, since it is mostly the time that is left until a moment which has passed. */
function millisecondsOf(duration: Duration): number {
  const ms = typeof duration === "string" ? parseDuration(duration) : duration;
  if (typeof ms === "number" && ms <= CENTURY_MS) return Math.max(0, Math.ceil(ms));
  throw new TypeError(`"${String(duration).slice(0, 80)}" is not a duration such as "90s", "3d" or 500.`);
}

function durationText(duration: Duration): string {
  const ms = millisecondsOf(duration);
  return typeof duration === "string" ? duration : `${ms}ms`;
}

const timeoutField = (timeout: Duration | undefined) => timeout !== undefined && { timeout: durationText(timeout) };
