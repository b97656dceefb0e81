import { z } from "zod";
import { jsonObject } from "../core/json.ts";
import { isNamedBy } from "../task/tool-rules.ts";
import { type AgentDefinition, modelSettingsSchema } from "./definition.ts";

export const toolTextsSchema = z.array(z.object({ name: z.string(), description: z.string(), parameters: jsonObject }));

/** A variation overrides parts of an agent version for one task. Its texts are stored as the event's content. */
export const variationSchema = z.object({
  models: z.array(modelSettingsSchema).optional(),
  toolNames: z.array(z.string()).optional(),
});
export type Variation = z.infer<typeof variationSchema> & {
  instructions?: string;
  toolTexts?: z.infer<typeof toolTextsSchema>;
};

/** This function is frozen, like the folder `request`, because logged requests point into its result. */
export function applyVariation(
  agent: AgentDefinition,
  { instructions, models, toolNames, toolTexts }: Variation,
): AgentDefinition {
  const [from, to] = agent.instructionsAt;
  const instructed = (system: string) =>
    instructions === undefined
      ? system
      : system.slice(0, from) +
        instructions.toWellFormed() +
        (from === to && system.length > to ? "\n\n" : "") +
        system.slice(to);
  return {
    ...agent,
    system: instructed(agent.system),
    instructionsAt: instructions === undefined ? [from, to] : [from, from + instructions.length],
    stages: agent.stages.map((stage) => ({ ...stage, system: instructed(stage.system) })),
    models: models ?? agent.models,
    tools: agent.tools
      .filter(({ name }) => toolNames?.includes(name) ?? true)
      .map((tool) => ({ ...tool, ...toolTexts?.find(({ name }) => name === tool.name) })),
    ...(agent.accountTools && toolNames && { accountTools: narrowed(agent.accountTools, toolNames) }),
  };
}

function narrowed(accountTools: NonNullable<AgentDefinition["accountTools"]>, toolNames: string[]) {
  return accountTools
    .map(({ server, names }) => ({ server, names: toolNames.filter((name) => isNamedBy(names, name)) }))
    .filter(({ names }) => names.length > 0);
}
