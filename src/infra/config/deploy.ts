import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { sha256 } from "../../domain/digest.ts";
import { messageOf } from "../../domain/errors.ts";
import { isJsonObject } from "../../domain/json.ts";
import { systemMessage } from "../../domain/prompt/system-message.ts";
import type { DeployedModel, DeployedTool, Deployment } from "../../runtime/deployment.ts";
import { viaEndpoint, viaFunction } from "../model/endpoint.ts";
import { describeIssues } from "./fields.ts";
import { fallbackChain } from "./references.ts";
import type { AgentEntry, ModelEntry, Settings } from "./schema.ts";
import { nearest } from "./suggestions.ts";
import { toolInput } from "./tool-input.ts";
import { approvalSchema, type ToolSettings } from "./tool-schema.ts";

export type Environment = Record<string, string | undefined>;

const OPENAI_URL = "https://api.openai.com/v1";

/** Turns checked settings into what the runtime runs. An entry that cannot be built is reported and left out. */
export function deploy(settings: Settings, environment: Environment): { deployment: Deployment; problems: string[] } {
  const problems: string[] = [];
  const each = <Entry, Built>(
    kind: string,
    entries: Record<string, Entry>,
    build: (entry: Entry, name: string) => Built,
  ) => {
    const built = new Map<string, Built>();
    for (const [name, entry] of Object.entries(entries)) {
      try {
        built.set(name, build(entry, name));
      } catch (error) {
        problems.push(`${kind}.${name}: ${messageOf(error)}`);
      }
    }
    return built;
  };
  const models = each("models", settings.models, (model) => deployModel(model, environment));
  const tools = each("tools", settings.tools, deployTool);
  const agents = each("agents", settings.agents, (agent, name) => defineAgent(name, agent, settings, tools));
  return { deployment: { models, tools, agents }, problems };
}

function deployModel(model: ModelEntry, environment: Environment): DeployedModel {
  const limits = { timeoutMs: model.timeout, retries: model.retries, concurrency: model.concurrency ?? null };
  if (model.complete) return { ...limits, complete: viaFunction(model.complete) };
  const apiKey = (model.apiKey ?? environment.OPENAI_API_KEY?.trim()) || undefined;
  const baseUrl = model.baseUrl || environment.OPENAI_BASE_URL || (apiKey && OPENAI_URL);
  if (!baseUrl) throw new Error("set apiKey or OPENAI_API_KEY, or for a local server baseUrl or OPENAI_BASE_URL");
  const url = URL.parse(baseUrl);
  if (!url?.protocol.startsWith("http") || url.username || url.password) {
    throw new Error("the base URL must look like http://localhost:11434/v1, and hold no credentials");
  }
  return { ...limits, complete: viaEndpoint({ baseUrl, apiKey, headers: model.headers }) };
}

function deployTool(tool: ToolSettings, name: string): DeployedTool {
  const { description, effect, approval, auditFields, run, reconcile, retries } = tool;
  const { parameters, validate } = explained("input", () => toolInput(tool.input));
  const properties = isJsonObject(parameters.properties) ? Object.keys(parameters.properties) : auditFields;
  const stray = auditFields.find((field) => !properties.includes(field));
  if (stray) throw new Error(`auditFields: the input has no field "${stray}". ${nearest(stray, properties)}`);
  const isCode = typeof approval === "function";
  return {
    spec: {
      name,
      description,
      parameters,
      effect,
      approval: isCode ? null : approval,
      approvalCode: isCode ? sha256(approval.toString()).slice(0, 16) : null,
      auditFields,
    },
    timeoutMs: tool.timeout,
    retries,
    validate,
    run,
    reconcile,
    async approval(input, context) {
      if (!isCode) return approval;
      const verdict = approvalSchema.safeParse(await approval(input, context));
      if (verdict.success) return verdict.data;
      throw new Error(`the approval function must return true, false or a rule (${describeIssues(verdict.error)})`);
    },
  };
}

function defineAgent(
  name: string,
  agent: AgentEntry,
  { models }: Settings,
  tools: Deployment["tools"],
): AgentDefinition {
  const { steps, tokens = null, usd = null, seconds = null, calls } = agent.budget;
  return {
    name,
    system: systemMessage(agent),
    models: fallbackChain(agent.model, models).map(([modelName, model]) => ({
      name: modelName,
      model: model.model ?? modelName,
      stream: model.stream && !model.complete,
      params: model.params,
      price: model.price ?? null,
      contextTokens: model.contextTokens ?? null,
    })),
    tools: [...new Set(agent.tools)].flatMap((tool) => tools.get(tool)?.spec ?? []),
    budget: {
      limits: { steps, tokens, usd, seconds },
      caps: Object.entries(calls).map(([tool, cap]) => ({ tool, calls: cap })),
    },
    maxRepeats: agent.maxRepeats,
    idleMs: agent.idleTimeout,
  };
}

function explained<T>(field: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Error(`${field}: ${messageOf(error)}`);
  }
}
