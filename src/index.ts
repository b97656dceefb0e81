export { z } from "zod";
export type { Json } from "./domain/core/json.ts";
export { type Config, defineConfig, defineTool } from "./infra/config/define.ts";
export type { ApprovalConfig, ToolConfig } from "./infra/config/tool-schema.ts";
export type { ChatRequest } from "./infra/providers/endpoint.ts";
export {
  type CommandResult,
  type CompensationContext,
  type Reconciliation,
  type TaskContext,
  type ToolContext,
  ToolError,
  type VerifyCheck,
  type VerifyContext,
  type Workspace,
} from "./runtime/tools/contract.ts";
export type { HeartbeatCheck, HeartbeatContext, WebhookRequest, WebhookVerify } from "./runtime/triggers/contract.ts";
export type { WorkspaceHookContext } from "./runtime/workspaces/ports.ts";
