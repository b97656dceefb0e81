import { resolve } from "node:path";
import { describeIssues } from "../../domain/core/errors.ts";
import type { Deployment } from "../../runtime/tools/deployment.ts";
import { deploy } from "../config/deploy.ts";
import { crossCheck } from "../config/references.ts";
import type { Settings } from "../config/schema.ts";
import { settingsFrom } from "../config/schema.ts";
import type { Environment } from "../core/environment.ts";
import { SetupError } from "../core/setup-error.ts";
import { CONFIG_FEATURES, configSchema } from "../features.ts";
import type { Discovery } from "../tools/mcp/servers.ts";

export interface ResolvedConfig {
  settings: Settings;
  /** The deployment without MCP tools. Agents that use such tools wait for them. */
  deployment: Deployment;
  /**
   * Builds the deployment with MCP tools, and with secrets to redact. Throws if the config does not fit those tools.
   */
  deployWith(discovery: Discovery, generatedSecrets?: readonly string[]): Deployment;
}

/** Checks a config whole, and reports every problem with its path. `source` names it in that report, and relative paths begin at `folder`. */
export function resolveConfig(
  config: unknown,
  source: string,
  environment: Environment,
  folder = process.cwd(),
): ResolvedConfig {
  const parsed = configSchema.safeParse(config, {
    error: (issue) => (issue.code === "invalid_type" && issue.input === undefined ? "this is required" : undefined),
  });
  if (!parsed.success) throw invalidConfig(source, describeIssues(parsed.error));
  const { settings, problems: clashes } = settingsFrom(parsed.data, CONFIG_FEATURES);
  if (clashes.length > 0) throw invalidConfig(source, clashes);
  for (const server of Object.values(settings.mcpServers)) server.cwd = resolve(folder, server.cwd ?? ".");
  const deployWith = (discovery: Discovery, generatedSecrets: readonly string[] = []) => {
    const { deployment, problems } = deploy(settings, environment, folder, discovery, generatedSecrets);
    const all = [...crossCheck(settings), ...problems];
    if (all.length > 0) throw invalidConfig(source, all);
    return deployment;
  };
  return { settings, deployment: deployWith(new Map()), deployWith };
}

export function invalidConfig(source: string, problems: string[]): SetupError {
  return new SetupError(`${source} is not a valid config:\n${problems.map((problem) => `  ${problem}`).join("\n")}`);
}
