export { z } from "zod";
export type { Json } from "./domain/json.ts";
export { type Config, defineConfig, defineTool } from "./infra/config/define.ts";
export type { Approval, ToolConfig } from "./infra/config/tool-schema.ts";
export type { ChatRequest } from "./infra/model/endpoint.ts";
export {
  type Check,
  type CheckContext,
  type CommandResult,
  type CompensationContext,
  type Reconciliation,
  type TaskContext,
  type ToolContext,
  ToolError,
  type Workspace,
} from "./runtime/tools/contract.ts";
export type { HeartbeatCheck, HeartbeatContext, WebhookRequest, WebhookVerify } from "./runtime/trigger/contract.ts";
export type { HookContext } from "./runtime/workspace/ports.ts";
