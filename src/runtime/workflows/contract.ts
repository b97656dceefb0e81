import type { Json } from "../../domain/core/json.ts";
import type { TaskContext } from "../tools/contract.ts";

// biome-ignore lint/suspicious/noExplicitAny: a result has the type of its own tool or agent, which only the caller knows
type AnyResult = any;

/** A value as it reads back from the log. */
export type Stored<T> = unknown extends T
  ? T
  : T extends { toJSON(): infer Written }
    ? Written
    : T extends object
      ? { [Key in keyof T]: Stored<T[Key]> }
      : T;

/** Milliseconds, or a text such as "90s" or "3d". */
export type Duration = number | string;

export interface StepOptions {
  /** How long one attempt may take. Default: 5m. */
  timeout?: Duration;
  /** How often the step is tried again after it throws or times out. Default: 0. */
  retries?: number;
  /** Says that the step changes nothing, so that a dry run may run it. */
  effect?: "read";
}

export interface StepContext {
  /** The same for every attempt at one step, and for no other step. */
  idempotencyKey: string;
  /** Aborts on a timeout, when the task ends, or on a shutdown that can wait no longer. */
  signal: AbortSignal;
}

/** The options that make a client of OpenAI's API call a model through the workflow. */
export interface OpenAiOptions {
  baseURL: string;
  apiKey: string;
  fetch: typeof fetch;
}

/** A language model of the AI SDK, from its version 6 on. */
export interface FlowModel {
  readonly specificationVersion: "v3";
  readonly provider: string;
  readonly modelId: string;
  readonly supportedUrls: Record<string, RegExp[]>;
  doGenerate(options: object): Promise<AnyResult>;
  doStream(options: object): Promise<AnyResult>;
}

/** What a workflow's code may do. Whatever it learns through these is recorded, and is the same on every replay. */
export interface Flow extends Readonly<TaskContext> {
  /** The task's goal, which is empty if it was given only an input. */
  readonly goal: string;
  /** Runs code that is safe to repeat, and records what it returns or throws. */
  step<T>(name: string, run: (context: StepContext) => T, options?: StepOptions): Promise<Stored<Awaited<T>>>;
  /** Calls one of the workflow's tools, under its effect and its approval rule. */
  tool<Result = AnyResult>(name: string, input?: object): Promise<Result>;
  /** Starts a child task with a goal or an input, and gives its result, or else its reply. */
  agent<Result = AnyResult>(name: string, work: string | Json | object): Promise<Result>;
  sleep(until: Duration | Date): Promise<void>;
  /** Gives the payload of the next signal of that name. One that came earlier counts. */
  signal<Payload = AnyResult>(name: string, options?: { timeout?: Duration }): Promise<Payload>;
  /** Gives the next signal that has any of these names, and leaves the others for later. */
  signal<Payload = AnyResult>(
    names: readonly string[],
    options?: { timeout?: Duration },
  ): Promise<{ name: string; payload: Payload }>;
  ask(question: string, options?: { timeout?: Duration }): Promise<string>;
  /** The time of the latest event that the code has been given, in milliseconds since 1970. */
  now(): number;
  /** A number from 0 up to 1. */
  random(): number;
  /** False in a run that had passed this point before the call was added to the code, and true in every other. */
  changed(name: string): boolean;
  /** Starts the function afresh with this input, so that a resume replays nothing from before. It never resolves. */
  continueAsNew(input: unknown): Promise<never>;
  /** `model` is a model's name in the config. Default: `default`. */
  openai(model?: string): OpenAiOptions;
  model(model?: string): FlowModel;
}

export type WorkflowFunction<Input = AnyResult, Result = unknown> = (
  flow: Flow,
  input: Input,
) => Result | Promise<Result>;

/** What `flow.tool`, `flow.agent`, `flow.signal` and `flow.ask` reject with. */
export class FlowError extends Error {
  override readonly name = "FlowError";

  constructor(
    readonly reason: "failed" | "denied" | "timeout",
    message: string,
  ) {
    super(message);
  }
}

/** A workflow's function as it is deployed. */
export interface WorkflowCode {
  run: WorkflowFunction<Json>;
  /** Whether the code that calls this runs within a step. */
  isInStep(): boolean;
}

/** The name under which a step's code runs begins with this. */
export const STEP_CODE = "the workflow step";

declare module "../agent/deployment.ts" {
  interface AgentCode {
    workflow?: WorkflowCode;
  }
}
