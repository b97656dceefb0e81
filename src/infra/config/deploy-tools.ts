import { sha256 } from "../../domain/core/digest.ts";
import { describeIssues } from "../../domain/core/errors.ts";
import { isJsonObject, type JsonObject } from "../../domain/core/json.ts";
import { ONE_APPROVER, type ToolSpec } from "../../domain/task/tool-rules.ts";
import type { DeployedTool, Schema } from "../../runtime/tools/deployment.ts";
import { inSetting, nearest } from "../core/suggestions.ts";
import { traced } from "../core/user-code.ts";
import {
  callEndpoint,
  FETCH_INPUT,
  fetchFrom,
  placeholdersIn,
  postTo,
  undoAtEndpoint,
  webhookInput,
} from "../tools/http.ts";
import { shownSchema } from "../tools/mcp/input-schema.ts";
import type { McpTool } from "../tools/mcp/servers.ts";
import { approvalSchema, type McpAddress, type ToolOverrides, type ToolSettings } from "../tools/schema.ts";
import { toolInput } from "./compile-schema.ts";
import { builtinsOf } from "./feature.ts";
import type { Settings } from "./schema.ts";

const NO_ARGUMENTS = { type: "object", properties: {} };

type ToolOptions = ToolOverrides &
  Pick<DeployedTool, "run" | "inline" | "reconcile" | "compensate"> & {
    description: string;
    input: Schema;
    reach?: ToolSpec["reach"];
  };

export function configuredTool(tool: ToolSettings, name: string, settings: Settings): DeployedTool {
  if (tool.builtin) return builtinTool(name, settings, tool);
  // Half of the limit leaves room for the notice of a cut, and for JSON's escapes.
  const maxBytes = Math.floor(settings.limits.toolResultBytes / 2);
  const { run, http, fetch, webhook, compensate } = tool;
  const input = inSetting("input", () =>
    toolInput(fetch ? FETCH_INPUT : webhook ? webhookInput(webhook.url !== undefined) : (tool.input ?? NO_ARGUMENTS)),
  );
  if (http)
    requireFields(
      "http.url",
      placeholdersIn(http.url).map((path) => path.replace(/\..*/, "")),
      input,
    );
  const undo = typeof compensate === "object" ? undoAtEndpoint(compensate, maxBytes) : compensate;
  const hosts = (fetch ?? webhook)?.hosts.map(({ host }) => host).join(", ");
  const own =
    run ??
    (http && callEndpoint(http, maxBytes)) ??
    (fetch && fetchFrom(fetch.hosts, maxBytes)) ??
    (webhook && postTo(webhook, maxBytes));
  return assemble(name, {
    ...tool,
    description:
      tool.description ??
      (fetch
        ? `Fetch a page or document from: ${hosts}.`
        : `Post JSON to a webhook${webhook?.url ? "" : ` on: ${hosts}`}.`),
    effect: tool.effect ?? (fetch && "read"),
    input,
    run: (args, context) => own?.(args, context),
    compensate: undo && ((args, context) => undo(args, context)),
  });
}

const builtinInputs = new Map<string, Schema>();

export function builtinTool(
  name: string,
  settings: Settings,
  overrides: ToolOverrides & { description?: string } = {},
): DeployedTool {
  const builtins = builtinsOf(settings);
  const tool = Object.hasOwn(builtins, name) ? builtins[name] : undefined;
  if (!tool) throw new Error(`there is no built-in tool of this name. ${nearest(name, Object.keys(builtins))}`);
  const input = builtinInputs.get(name) ?? toolInput(tool.input);
  builtinInputs.set(name, input);
  const { description = tool.description, timeout = tool.timeoutMs, approval, retries, auditFields } = overrides;
  const { tailored = false } = tool;
  return { ...assemble(name, { ...tool, input, description, timeout, approval, retries, auditFields }), tailored };
}

/** Function names on the wire have no dots, and 64 characters at most. */
export function mcpToolName(server: string, tool: string): string {
  const name = `${server}__${tool}`;
  return /^[\w-]{1,64}$/.test(name) ? name : `${name.replace(/[^\w-]/g, "_").slice(0, 55)}_${sha256(name).slice(0, 8)}`;
}

/** MCP's own defaults hold: a tool that does not say otherwise changes things, and may destroy them. */
export function mcpTool(server: string, tool: McpTool, settings: McpAddress): DeployedTool {
  const { readOnlyHint, idempotentHint, destructiveHint } = tool.annotations ?? {};
  const { effect, approval, timeout, retries, auditFields } = {
    ...settings,
    ...(Object.hasOwn(settings.tools, tool.name) && settings.tools[tool.name]),
  };
  const judged = effect ?? (readOnlyHint ? "read" : idempotentHint ? "idempotent" : "irreversible");
  return assemble(mcpToolName(server, tool.name), {
    description: tool.description ?? tool.title ?? tool.name,
    input: lenientInput(tool.inputSchema),
    effect: judged,
    approval: approval !== undefined ? approval : readOnlyHint || destructiveHint === false ? null : ONE_APPROVER,
    timeout,
    retries,
    auditFields,
    run: (input, { signal }, { credentials }) => tool.call(input, signal, judged === "irreversible", credentials),
  });
}

/** The user cannot mend a server's schema, so one that does not compile is left to that server to enforce. */
function lenientInput(schema: JsonObject): Schema {
  try {
    const input = toolInput({ ...schema, type: "object" });
    return { ...input, json: shownSchema(input.json) };
  } catch {
    return { json: shownSchema(schema), validate: async (input) => ({ input }) };
  }
}

function assemble(name: string, options: ToolOptions): DeployedTool {
  const {
    description,
    input,
    reach = "world",
    effect = "irreversible",
    approval = null,
    auditFields = [],
    run,
    inline,
    reconcile,
    compensate,
  } = options;
  requireFields("auditFields", auditFields, input);
  const isCode = typeof approval === "function";
  return {
    spec: {
      name,
      reach,
      description,
      parameters: input.json,
      effect,
      approval: isCode ? null : approval,
      approvalCode: isCode ? sha256(approval.toString()).slice(0, 16) : null,
      auditFields,
    },
    timeoutMs: options.timeout ?? 300_000,
    retries: options.retries ?? 2,
    validate: input.validate,
    run,
    inline,
    reconcile,
    compensate,
    async approval(args, context) {
      if (!isCode) return approval;
      const verdict = approvalSchema.safeParse(await traced(`the approval of ${name}`, approval)(args, context));
      if (verdict.success) return verdict.data;
      throw new Error(`the approval function must return true, false or a rule (${describeIssues(verdict.error)})`);
    },
  };
}

function requireFields(setting: string, names: string[], { json }: Schema): void {
  const fields = isJsonObject(json.properties) ? Object.keys(json.properties) : names;
  const stray = names.find((name) => !fields.includes(name));
  if (stray) throw new Error(`${setting}: the input has no field "${stray}". ${nearest(stray, fields)}`);
}
