import type { z } from "zod";
import { resultInstruction } from "../../domain/agent/answers.ts";
import {
  type AgentDefinition,
  defaultFeatureFields,
  type ModelSettings,
  type UpdateRule,
} from "../../domain/agent/definition.ts";
import { TAG_PREFIX } from "../../domain/agent/prompt/quoting.ts";
import { systemMessage } from "../../domain/agent/prompt/system-message.ts";
import { asObject, type JsonObject, toJson } from "../../domain/core/json.ts";
import { DOMAIN } from "../../domain/features.ts";
import { PRIORITIES, type Priority } from "../../domain/task/events.ts";
import type { ToolSpec } from "../../domain/task/tool-rules.ts";
import type { AgentCode, AnswerCode } from "../../runtime/agent/deployment.ts";
import { HISTORY_TOOLS } from "../../runtime/agent/history-tools.ts";
import type { Deployment, Schema } from "../../runtime/tools/deployment.ts";
import { inSetting } from "../core/suggestions.ts";
import { traced } from "../core/user-code.ts";
import { DEFAULT_VERIFY } from "./agent-schema.ts";
import { compileSchema } from "./compile-schema.ts";
import { settingsOf } from "./deploy-model.ts";
import { builtinsOf } from "./feature.ts";
import { fallbackChain } from "./references.ts";
import type { AgentEntry, Settings } from "./schema.ts";

export interface AgentDeployContext {
  settings: Settings;
  /** The folder against which relative paths are resolved. */
  folder: string;
  tools: Deployment["tools"];
  /** The deployed names that a name in an agent's `tools` stands for. */
  expand(name: string): string[];
}

const DEFAULT_STEPS = 50;

type AnswerSettings = Pick<AgentEntry, "result" | "verify"> & Pick<AgentEntry["stages"][number], "next">;

/** Returns an agent's tool names, with those that its settings imply. `all` also has those of its stages. */
export function toolNamesOf(agent: AgentEntry, { features }: Settings): { own: string[]; all: string[] } {
  const own = [
    ...agent.tools,
    ...(agent.delegates.length > 0 ? ["delegate"] : []),
    ...(agent.state ? ["update_state"] : []),
    ...features.flatMap((feature) => feature.toolsOf?.(agent) ?? []),
  ];
  return { own, all: [...own, ...agent.stages.flatMap(({ tools }) => tools ?? [])] };
}

/** Builds the definition of an agent that is stored in the log, and the code that goes with it. */
export function deployAgent(
  name: string,
  agent: AgentEntry,
  context: AgentDeployContext,
): { definition: AgentDefinition; code: AgentCode } {
  const { steps, tokens = null, usd = null, seconds = null, calls } = agent.budget;
  const expand = (names: string[]) => [...new Set(names.flatMap(context.expand))];
  const names = toolNamesOf(agent, context.settings);
  const specs = expand(names.all).flatMap((tool) => context.tools.get(tool)?.spec ?? []);

  const fields = Object.entries(agent.state?.fields ?? {}).map(([field, { schema, update }]) => ({
    name: field,
    update,
    schema: inSetting(`state.fields.${field}`, () => fieldSchema(schema, update)),
  }));
  const state = agent.state
    ? { version: agent.state.version, fields: fields.map((field) => ({ ...field, schema: field.schema.json })) }
    : null;

  const answers = new Map<string, AnswerCode>();
  const deployAnswer = (
    stage: string,
    { result, verify = DEFAULT_VERIFY, next }: AnswerSettings,
    instructions?: string,
  ) => {
    const schema = result && inSetting(`${stage && `stages.${stage}.`}result`, () => compileSchema(result));
    answers.set(stage, {
      result: schema,
      checks: new Map(Object.entries(verify.checks).map(([id, check]) => [id, traced(`the check ${id}`, check)])),
      next: next && traced("a stage's next", next),
      nextSource: next?.toString(),
      timeoutMs: verify.timeout,
    });
    return {
      system: systemMessage(agent, instructions, schema && resultInstruction(schema.json)),
      verification: {
        result: schema?.json ?? null,
        checks: Object.keys(verify.checks),
        reviewer: verify.reviewer ?? null,
        attempts: verify.attempts,
      },
    };
  };
  const stages = agent.stages.map((stage, index) => ({
    name: stage.name,
    ...deployAnswer(
      stage.name,
      index === agent.stages.length - 1 ? { result: agent.result, verify: agent.verify, ...stage } : stage,
      stage.instructions,
    ),
    tools: expand(stage.tools ?? names.own),
    routed: stage.next !== undefined,
    restarts: stage.restarts,
    steps: stage.steps ?? null,
  }));

  const readers = readerSpecs(Object.keys(HISTORY_TOOLS), agent, context);
  const isVerified = stages.length === 0 && (agent.result ?? agent.verify) !== undefined;

  const base: AgentDefinition = {
    ...defaultFeatureFields(DOMAIN.features),
    name,
    ...(isVerified ? deployAnswer("", agent) : { system: systemMessage(agent), verification: null }),
    instructionsAt: instructionsSpan(agent),
    tagPrefix: TAG_PREFIX,
    models: modelsFrom(agent.model, context.settings),
    tools: specs.map((spec) =>
      isBuiltin(spec.name, context.settings) ? specForAgent(spec, agent, state, context.settings) : spec,
    ),
    ...(readers.length > 0 && { readers }),
    budget: {
      limits: { steps: steps ?? DEFAULT_STEPS, tokens, usd, seconds },
      ...(steps === undefined && { stepsPerTurn: DEFAULT_STEPS }),
      caps: Object.entries(calls).flatMap(([tool, cap]) =>
        context.expand(tool).map((each) => ({ tool: each, calls: cap })),
      ),
    },
    maxRepeats: agent.maxRepeats,
    ...(agent.allowBlankReply && { allowBlankReply: true }),
    idleMs: agent.idleTimeout,
    stages,
    state,
    delegates: agent.delegates,
    maxDepth: agent.maxDepth,

    undoOnFailure: agent.compensateOnFailure,
  };
  let definition = base;
  const added: Partial<AgentCode> = {};
  for (const feature of context.settings.features) {
    const part = feature.deployAgent?.(definition, agent, context);
    definition = { ...definition, ...part?.definition };
    Object.assign(added, part?.code);
  }
  const byPriority = PRIORITIES.flatMap((priority) => {
    const model = agent.lanes[priority.toLowerCase() as Lowercase<Priority>];
    return model === undefined
      ? []
      : [[priority, { ...definition, models: modelsFrom(model, context.settings) }] as const];
  });
  const code: AgentCode = {
    byPriority: new Map(byPriority),
    answers,
    fields: new Map(fields.map((field) => [field.name, field.schema])),
    migrate: (values, from) => migrateFields(agent, values, from),
    ...added,
  };
  return { definition, code };
}

/** Returns those of the named built-in tools, which read omitted context, that the agent can be offered. */
export function readerSpecs(names: string[], agent: AgentEntry, { settings, tools }: AgentDeployContext): ToolSpec[] {
  // The model of an agent that has no tools may not take any.
  if (toolNamesOf(agent, settings).all.length === 0) return [];
  return names.flatMap((name) => (isBuiltin(name, settings) && tools.get(name)?.spec) || []);
}

function instructionsSpan({ preamble, instructions }: AgentEntry): [number, number] {
  const from = preamble && instructions ? preamble.length + 2 : 0;
  return [from, from + (instructions?.length ?? 0)];
}

export function modelsFrom(first: string | undefined, { models }: Settings): ModelSettings[] {
  if (first === undefined) return [];
  return fallbackChain(first, models).map(([name, model]) => settingsOf(name, model));
}

export function isBuiltin(name: string, settings: Settings): boolean {
  const { tools } = settings;
  return Object.hasOwn(tools, name) ? tools[name]?.builtin === true : Object.hasOwn(builtinsOf(settings), name);
}

/** Fits the parameters of a built-in tool to this agent's delegates or state fields. */
function specForAgent(
  spec: ToolSpec,
  agent: AgentEntry,
  state: AgentDefinition["state"],
  settings: Settings,
): ToolSpec {
  const taking = (properties: JsonObject) => ({ ...spec, parameters: { ...spec.parameters, properties } });

  if (spec.name === "delegate")
    return { ...spec, parameters: { ...spec.parameters, ...delegateFields(agent, settings) } };

  if (spec.name === "wait_for_signal") {
    const { or, ...forModels } = asObject(spec.parameters.properties);
    return taking(forModels);
  }

  if (spec.name !== "update_state") return spec;
  const HOW = {
    overwrite: "Replaces the value.",
    append: "These items are added.",
    merge: "These keys are set, and the others stay.",
  };
  const shown = (state?.fields ?? []).map(({ name, schema: { required, ...schema }, update }) => {
    const description = [schema.description, HOW[update]].filter(Boolean).join(" ");
    return [name, { ...schema, ...(required && update !== "merge" && { required }), description }];
  });
  return taking(Object.fromEntries(shown));
}

/** A model is offered `input` only if one of its delegates is a workflow with a schema for it. */
function delegateFields({ delegates }: AgentEntry, { agents }: Settings): JsonObject {
  const properties = { agent: { type: "string", enum: delegates }, goal: { type: "string" } };
  const inputs = delegates.flatMap((name) => {
    const schema = agents[name]?.workflow?.input;
    return schema ? [{ ...compileSchema(schema).json, description: `What ${name} takes in the place of a goal.` }] : [];
  });
  const [only] = inputs;
  if (!only) return { properties, required: ["agent", "goal"] };
  return { properties: { ...properties, input: inputs.length > 1 ? { anyOf: inputs } : only }, required: ["agent"] };
}

function fieldSchema(given: z.ZodType | JsonObject, update: UpdateRule): Schema {
  const schema = compileSchema(given);
  const needed = { overwrite: undefined, append: "array", merge: "object" }[update];
  if (needed && schema.json.type !== needed) throw new Error(`to ${update}, its schema must describe an ${needed}`);
  return schema;
}

function migrateFields({ state }: AgentEntry, values: JsonObject, from: number) {
  let [version, fields] = [from, values];
  while (version < (state?.version ?? 0)) {
    version++;
    fields = toJson(state?.migrations[version]?.(fields) ?? fields) as JsonObject;
  }
  return { version, fields };
}
