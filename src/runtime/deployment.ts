import type { AgentDefinition, ToolSpec } from "../domain/agent/definition.ts";
import type { ApprovalRule } from "../domain/agent/tool-rules.ts";
import type { Json, JsonObject } from "../domain/json.ts";
import type { Failure } from "../domain/task/model/commands.ts";
import type { Finish, Reply } from "../domain/task/model/events.ts";
import type { ReportedUsage } from "../domain/task/model/usage.ts";
import type { Reconciliation, TaskContext, ToolContext } from "./tools/contract.ts";

export interface Completion {
  reply: Reply;
  finish: Finish;
  usage: ReportedUsage;
}

export class ModelError extends Error {
  override readonly name = "ModelError";
  readonly failure: Failure;

  constructor(kind: Failure["kind"], message: string, http?: Pick<Failure, "status" | "retryAfterMs">) {
    super(message);
    this.failure = { kind, message, status: null, retryAfterMs: null, ...http };
  }
}

export interface DeployedModel {
  timeoutMs: number;
  retries: number;
  /** The most requests under way at once, in all processes together. */
  concurrency: number | null;
  /** One attempt. It throws a `ModelError` that says whether another is worth making. */
  complete(request: JsonObject, call: { signal: AbortSignal; onText(text: string): void }): Promise<Completion>;
}

export interface DeployedTool {
  spec: ToolSpec;
  timeoutMs: number;
  retries: number;
  validate(args: Json): Promise<{ input: unknown } | { problem: string }>;
  approval(input: unknown, context: TaskContext): Promise<ApprovalRule | null>;
  run(input: unknown, context: ToolContext): unknown;
  reconcile?(input: unknown, context: ToolContext): Reconciliation | Promise<Reconciliation>;
}

/** What this process can run right now. A reload of the config replaces it whole. */
export interface Deployment {
  agents: ReadonlyMap<string, AgentDefinition>;
  models: ReadonlyMap<string, DeployedModel>;
  tools: ReadonlyMap<string, DeployedTool>;
}

/** The tools and models of an agent version that the deployment lacks. */
export function missingParts(agent: AgentDefinition, { tools, models }: Deployment): string[] {
  return [
    ...agent.tools.filter(({ name }) => !tools.has(name)).map(({ name }) => `tool ${name}`),
    ...agent.models.filter(({ name }) => !models.has(name)).map(({ name }) => `model ${name}`),
  ];
}
