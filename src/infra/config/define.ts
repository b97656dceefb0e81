import type { z } from "zod";
import type { SdkToolConfig } from "../tools/ai-sdk.ts";
import type { DeclaredTool, ToolConfig } from "../tools/schema.ts";
import type { configSchemaWith } from "./schema.ts";

/** A tool written in place. `defineTool` gives its functions a typed input. */
// biome-ignore lint/suspicious/noExplicitAny: each tool has an input type of its own, which a record cannot name
type AnyTool = ToolConfig<any>;

export type Config = Omit<z.input<ReturnType<typeof configSchemaWith>>, "tools"> & {
  tools?: Record<string, AnyTool | (DeclaredTool & { run?: undefined }) | SdkToolConfig>;
};

type AgentConfig = NonNullable<Config["agents"]>[string];
type Workflows = NonNullable<Config["workflows"]>;

/** A config that remembers its agents' names and result schemas, and its workflows. */
export type TypedConfig<Results, Flows> = Omit<Config, "agents" | "workflows"> & {
  agents?: { [Name in keyof Results]: AgentConfig & { result?: Results[Name] } };
  workflows?: Flows;
};

/** Only adds types. A client that is given the type of what it returns knows the agents' names, inputs and results. */
export function defineConfig<Results = Record<never, never>, Flows = Record<never, never>>(
  config: TypedConfig<Results, Flows & Workflows>,
): TypedConfig<Results, Flows> {
  return config;
}

/** Only adds types: the input of `run`, `approval` and `reconcile` follows from a zod schema. */
export function defineTool<Input = Record<string, unknown>>(tool: ToolConfig<Input>): ToolConfig<Input> {
  return tool;
}
