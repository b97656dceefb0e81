import { z } from "zod";
import { timeZoneSchema } from "../../domain/core/zone.ts";
import { capsIn } from "../../domain/spend/caps.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { unpricedModels } from "../config/references.ts";
import type { AgentEntry } from "../config/schema.ts";
import { pathOfAgent } from "../config/schema.ts";
import { count, section } from "../core/config-fields.ts";

const amountsSchema = section({ usd: z.number().positive().optional(), tokens: count.optional() });

export const spendFields = { day: amountsSchema.optional(), month: amountsSchema.optional() };

/** Whether the config, or one agent, has a spend cap in dollars. */
export const capsDollars = ({ spend }: Pick<AgentEntry, "spend">) => spend?.day?.usd ?? spend?.month?.usd;

const sections = { spend: section({ ...spendFields, timeZone: timeZoneSchema.default("UTC") }).prefault({}) };
type OwnSections = typeof sections;
const agentSections = { spend: section(spendFields).optional() };
type OwnAgentSections = typeof agentSections;

declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
}
declare module "../config/agent-schema.ts" {
  interface AgentSections extends OwnAgentSections {}
}

export const spendConfig: ConfigFeature = {
  sections,
  agentSections,
  problems: (settings) =>
    Object.entries(settings.agents).flatMap(([name, agent]) =>
      unpricedModels([agent, settings].some(capsDollars) ? [agent] : [], settings).map(
        (model) =>
          `${pathOfAgent(name, agent)}: models.${model} has no price, so a spend cap in usd could never be reached`,
      ),
    ),
  deploy({ settings: { spend, agents } }) {
    const ofAgents = Object.entries(agents).flatMap(([name, agent]) => capsIn({ agent: name }, agent.spend));
    return { spend: { caps: [...capsIn({ agent: null }, spend), ...ofAgents], timeZone: spend.timeZone } };
  },
};
