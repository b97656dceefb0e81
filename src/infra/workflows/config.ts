import type { z } from "zod";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { sha256 } from "../../domain/core/digest.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import { WAIT_TOOL_NAMES } from "../../domain/task/wait-tools.ts";
import {
  type Flow,
  STEP_CODE,
  type Stored,
  type WorkflowCode,
  type WorkflowFunction,
} from "../../runtime/workflows/contract.ts";
import { agentSections } from "../config/agent-schema.ts";
import { compileSchema } from "../config/compile-schema.ts";
import { isBuiltin } from "../config/deploy-agent.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { anySchema, code, named, section } from "../core/config-fields.ts";
import { inSetting } from "../core/suggestions.ts";
import { tolerating, traceUserCode } from "../core/user-code.ts";
import { descriptionField } from "../protocols/config.ts";
import { spendFields } from "../spend/config.ts";

const { tools, delegates, maxDepth, budget, compensateOnFailure } = agentSections;

const workflowSchema = section({
  run: code<WorkflowFunction>(),
  input: anySchema.optional(),
  description: descriptionField,
  ...{ tools, delegates, maxDepth, budget, compensateOnFailure },
  spend: section(spendFields).optional(),
});

export interface WorkflowConfig<Input = unknown, Result = unknown, Given = unknown>
  extends Omit<z.input<typeof workflowSchema>, "run" | "input"> {
  input?: z.ZodType<Input, Given> | JsonObject;
  run(flow: Flow, input: Stored<Input>): Result | Promise<Result>;
}

/** Only adds types: the input of `run` follows from a zod schema. */
// biome-ignore lint/suspicious/noExplicitAny: without a zod schema, only the author knows the input's type
export function defineWorkflow<Input = any, Result = unknown, Given = unknown>(
  workflow: WorkflowConfig<Input, Result, Given>,
): WorkflowConfig<Input, Result, Given> {
  return workflow;
}

const sections = { workflows: named(workflowSchema).default({}) };
type OwnSections = typeof sections;

declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
  interface AgentAdditions {
    workflow?: Pick<z.output<typeof workflowSchema>, "run" | "input">;
  }
}

/** Perdure treats a workflow as an agent with no model, so that whatever names an agent can name a workflow. */
export const workflowsConfig: ConfigFeature = {
  sections,
  agents: ({ workflows }, defaults) =>
    Object.entries(workflows).map(([name, { run, input, ...shared }]) => [
      name,
      { ...defaults, ...shared, section: "workflows", model: undefined, workflow: { run, input } },
    ]),
  toolsOf: ({ workflow }) => (workflow ? WAIT_TOOL_NAMES : []),
  problems: (settings) =>
    WAIT_TOOL_NAMES.filter((name) => Object.keys(settings.workflows).length > 0 && !isBuiltin(name, settings)).map(
      (name) => `tools.${name}: workflows need the built-in tool of this name, so give this one another`,
    ),
  deployAgent({ budget: { limits, caps } }, { workflow, budget: { steps = null } }) {
    if (!workflow) return {};
    const { input: given, run } = workflow;
    const input = given && inSetting("input", () => compileSchema(given));
    const definition: Partial<AgentDefinition> = {
      workflow: { input: input?.json ?? null, code: sha256(run.toString()).slice(0, 16) },
      ...{ system: "", instructionsAt: [0, 0], readers: undefined },
      budget: { limits: { ...limits, steps }, caps },
    };
    return { definition, code: { input, workflow: deployedCode(run) } };
  },
};

function deployedCode(run: WorkflowFunction): WorkflowCode {
  const current = traceUserCode();
  return { run: tolerating("a workflow", run), isInStep: () => current()?.name.startsWith(STEP_CODE) === true };
}
