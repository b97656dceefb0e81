import type { Deployment } from "../../runtime/deployment.ts";
import { SetupError } from "../setup-error.ts";
import { deploy, type Environment } from "./deploy.ts";
import { describeIssues } from "./fields.ts";
import { crossCheck } from "./references.ts";
import { configSchema, type Settings } from "./schema.ts";

export interface ResolvedConfig {
  settings: Settings;
  deployment: Deployment;
}

/** Checks a config whole, and reports every problem with its path. `source` names it in that report. */
export function resolveConfig(config: unknown, source: string, environment: Environment): ResolvedConfig {
  const parsed = configSchema.safeParse(config, {
    error: (issue) => (issue.code === "invalid_type" && issue.input === undefined ? "this is required" : undefined),
  });
  if (!parsed.success) throw invalidConfig(source, describeIssues(parsed.error));
  const { deployment, problems } = deploy(parsed.data, environment);
  const all = [...crossCheck(parsed.data), ...problems];
  if (all.length > 0) throw invalidConfig(source, all);
  return { settings: parsed.data, deployment };
}

export function invalidConfig(source: string, problems: string[]): SetupError {
  return new SetupError(`${source} is not a valid config:\n${problems.map((problem) => `  ${problem}`).join("\n")}`);
}
