import { statSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { ONE_APPROVER, type ToolSpec } from "../../domain/task/tool-rules.ts";
import type { DeployedTool, Deployment } from "../../runtime/tools/deployment.ts";
import type { WorkspaceHookContext, WorkspaceSettings } from "../../runtime/workspaces/ports.ts";
import { WORKSPACE_TOOLS } from "../../runtime/workspaces/tools.ts";
import { isBuiltin } from "../config/deploy-agent.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { code, section, switchable, timeout } from "../core/config-fields.ts";
import { traced } from "../core/user-code.ts";
import { findBwrap } from "./sandbox.ts";

// biome-ignore lint/suspicious/noExplicitAny: the state has the type that the snapshot function gives it
type AnyState = any;

const workspaceSchema = section({
  from: z.string().min(1).optional(),
  setup: z.string().min(1).optional(),
  network: z.union([z.boolean(), z.literal("setup")]).default(false),
  ignore: z.array(z.string()).default(["node_modules/", ".venv/", "__pycache__/"]),
  variables: z.record(z.string(), z.string()).default({}),
  mounts: z.array(z.string()).default([]),
  timeout: timeout.prefault("10m"),
  snapshot: code<(context: WorkspaceHookContext) => unknown>().optional(),
  restore: code<(state: AnyState, context: WorkspaceHookContext) => unknown>().optional(),
});

const DEFAULT_WORKSPACE = workspaceSchema.parse({});

function workspaceSettings(
  { from, setup, timeout, snapshot, restore, mounts, ...rest }: typeof DEFAULT_WORKSPACE,
  folder: string,
  shellApproval: unknown,
): WorkspaceSettings {
  const source = from && resolve(folder, from);
  if (source && !statSync(source, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`workspace.from: there is no folder ${source}`);
  return {
    ...rest,
    from: source,
    setup,
    shellApproval: shellApproval === undefined ? "unset" : shellApproval === false ? "waived" : "set",
    timeoutMs: timeout,
    snapshot: snapshot && traced("a workspace's snapshot", snapshot),
    restore: restore && traced("a workspace's restore", restore),
    mounts: mounts.map((path) => resolve(folder, path)),
  };
}

/** Outside a sandbox a command can do anything. The config may say that it needs no approval all the same. */
function unsandboxed(shell: DeployedTool, approvalIsSet: boolean): DeployedTool {
  const spec = { ...shell.spec, effect: "irreversible" as const };
  return approvalIsSet ? { ...shell, spec } : { ...shell, spec, approval: async () => ONE_APPROVER };
}

const agentSections = { workspace: switchable(workspaceSchema) };
type OwnAgentSections = typeof agentSections;

declare module "../config/agent-schema.ts" {
  interface AgentSections extends OwnAgentSections {}
}

export const workspacesConfig: ConfigFeature = {
  agentSections,
  tools: WORKSPACE_TOOLS,
  problems: ({ agents }) =>
    Object.entries(agents).flatMap(([name, { workspace }]) =>
      !workspace?.snapshot === !workspace?.restore
        ? []
        : [`agents.${name}.workspace: "snapshot" and "restore" go together`],
    ),

  deployAgent(definition, agent, { settings, folder }) {
    const worksOnFiles = definition.tools.some(({ reach }) => reach === "workspace");
    const workspace = agent.workspace ?? (worksOnFiles ? DEFAULT_WORKSPACE : undefined);
    if (!workspace) return {};
    const network = workspace.network === true;
    const tools = definition.tools.map(
      (spec): ToolSpec =>
        network && spec.name === "shell" && isBuiltin("shell", settings) ? { ...spec, effect: "irreversible" } : spec,
    );
    return {
      definition: { tools, workspace: { network } },
      code: { workspace: workspaceSettings(workspace, folder, settings.tools.shell?.approval) },
    };
  },

  /** The sandbox belongs to this machine, so it is in no agent's version. */
  deploy({ settings, environment, tools, code }) {
    const shell = isBuiltin("shell", settings) ? tools.get("shell") : undefined;
    if (!shell || (usesWorkspaces(code) && findBwrap(environment))) return {};
    return { tools: new Map(tools).set("shell", unsandboxed(shell, settings.tools.shell?.approval !== undefined)) };
  },
};

export const usesWorkspaces = (code: Deployment["code"]): boolean =>
  [...code.values()].some(({ workspace }) => workspace);
