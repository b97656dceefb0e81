export { z } from "zod";
export { RequestError } from "./client/transport.ts";
export type { Json } from "./domain/core/json.ts";
export { createPerdure, type Perdure, type PerdureOptions } from "./embedded/perdure.ts";
export { type Config, defineConfig, defineTool } from "./infra/config/define.ts";
export type { ChatRequest } from "./infra/providers/endpoint.ts";
export type { ApprovalConfig, ToolConfig } from "./infra/tools/schema.ts";
export { defineWorkflow, type WorkflowConfig } from "./infra/workflows/config.ts";
export type { CredentialOptions } from "./runtime/credentials/ports.ts";
export {
  type CompensationContext,
  type Reconciliation,
  type TaskContext,
  type ToolContext,
  ToolError,
  type VerifyCheck,
  type VerifyContext,
} from "./runtime/tools/contract.ts";
export { file, type ToolFile } from "./runtime/tools/files.ts";
export type { HeartbeatCheck, HeartbeatContext, WebhookRequest, WebhookVerify } from "./runtime/triggers/contract.ts";
export { type Flow, FlowError, type StepContext, type StepOptions } from "./runtime/workflows/contract.ts";
export type { CommandResult, Workspace, WorkspaceHookContext } from "./runtime/workspaces/ports.ts";
