export { z } from "zod";
export type { Json } from "./domain/json.ts";
export { type Config, defineConfig, defineTool } from "./infra/config/define.ts";
export type { Approval, ToolConfig } from "./infra/config/tool-schema.ts";
export type { ChatRequest } from "./infra/model/endpoint.ts";
export { type Reconciliation, type TaskContext, type ToolContext, ToolError } from "./runtime/tools/contract.ts";
