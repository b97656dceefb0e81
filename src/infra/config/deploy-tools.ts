import { sha256 } from "../../domain/core/digest.ts";
import { describeIssues } from "../../domain/core/errors.ts";
import { isJsonObject } from "../../domain/core/json.ts";
import type { ToolSpec } from "../../domain/task/tool-rules.ts";
import type { DeployedTool, Schema } from "../../runtime/tools/deployment.ts";
import { inSetting, nearest } from "../core/suggestions.ts";
import { traced } from "../core/user-code.ts";
import { withCredentialsFirst } from "../tools/credentials-first.ts";
import {
  callEndpoint,
  FETCH_INPUT,
  fetchFrom,
  placeholdersIn,
  postTo,
  undoAtEndpoint,
  webhookInput,
} from "../tools/http.ts";
import { approvalSchema, type ToolOverrides, type ToolSettings } from "../tools/schema.ts";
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
  const undo =
    typeof compensate === "object"
      ? undoAtEndpoint(compensate, maxBytes)
      : compensate && withCredentialsFirst(compensate);
  const hosts = (fetch ?? webhook)?.hosts.map(({ host }) => host).join(", ");
  const own =
    (run && withCredentialsFirst(run)) ??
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

export function assemble(name: string, options: ToolOptions): DeployedTool {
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
