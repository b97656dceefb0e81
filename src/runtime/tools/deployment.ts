import { type Json, type JsonObject, sameJson } from "../../domain/core/json.ts";
import type { InlineCall } from "../../domain/task/inline-calls.ts";
import type { ApprovalRule, ToolSpec } from "../../domain/task/tool-rules.ts";
import type { CallScope } from "./builtin.ts";
import type { CompensationContext, Reconciliation, TaskContext, ToolContext } from "./contract.ts";

export interface Schema {
  json: JsonObject;
  validate(value: Json): Promise<{ input: unknown } | { problem: string }>;
}

export interface DeployedTool {
  spec: ToolSpec;
  timeoutMs: number;
  retries: number;
  validate: Schema["validate"];
  /** Each agent is shown its own form of this built-in tool's schema, and its version holds that. */
  tailored?: boolean;
  approval(input: unknown, context: TaskContext): Promise<ApprovalRule | null>;
  /** Only built-in tools are given the scope. */
  run?(input: unknown, context: ToolContext, scope: CallScope): unknown;
  /** Replaces `run` and `compensate` in a tool that touches nothing but the log. */
  inline?(input: unknown, scope: CallScope): InlineCall | Promise<InlineCall>;
  reconcile?(input: unknown, context: ToolContext): Reconciliation | Promise<Reconciliation>;
  compensate?(input: unknown, context: CompensationContext, scope: CallScope): unknown;
}

/** A server that can say which tools one task has. */
export interface ToolServer {
  /** The config's rules for its tools, in a form that can be compared. */
  rules: Json;
  /** The names of the credentials that its requests carry. */
  credentials: readonly string[];
  /** Gives the code for a tool that it has listed. */
  toolOf(spec: ToolSpec, origin: NonNullable<ToolSpec["origin"]>): DeployedTool;
}

/** What this process can run right now. A reload of the config replaces it whole. Each feature declares its own part. */
export interface Deployment {
  tools: ReadonlyMap<string, DeployedTool>;
  servers: ReadonlyMap<string, ToolServer>;
  compile(schema: JsonObject): Schema;
}

/** `pinned` is the tool as its task knows it. */
export function deployedTool(
  { tools, servers }: Deployment,
  name: string | null,
  pinned: ToolSpec | undefined,
): DeployedTool | undefined {
  if (pinned?.origin) return servers.get(pinned.origin.server)?.toolOf(pinned, pinned.origin);
  return name === null ? undefined : tools.get(name);
}

/** A task is held to the schema that it began with. While that is still the deployed one, its refinements apply too. */
export function pinnedSchema(pinned: JsonObject, deployed: Schema | undefined, deployment: Deployment): Schema {
  return deployed && sameJson(deployed.json, pinned) ? deployed : deployment.compile(pinned);
}
