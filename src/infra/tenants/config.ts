import { z } from "zod";
import type { ConfigFeature } from "../config/feature.ts";
import { unpricedModels } from "../config/references.ts";
import type { Settings } from "../config/schema.ts";
import { count, section, tenantName } from "../core/config-fields.ts";
import { capsDollars, spendFields } from "../spend/config.ts";

const limitsSchema = section({ spend: section(spendFields).optional(), concurrency: count.optional() });

const sections = { tenants: z.record(tenantName, limitsSchema).default({}) };
type OwnSections = typeof sections;
declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
}

function unpricedIn(settings: Settings): string[] {
  const { embedder } = settings.memory;
  const models = unpricedModels(Object.values(settings.agents), settings).map((model) => `models.${model}`);
  return embedder && !embedder.price ? [...models, "memory.embedder"] : models;
}

export const tenantsConfig: ConfigFeature = {
  sections,
  problems: (settings) =>
    Object.entries(settings.tenants).flatMap(([name, limits]) =>
      (capsDollars(limits) ? unpricedIn(settings) : []).map(
        (path) => `tenants.${name}: ${path} has no price, so a spend cap in usd could not count it`,
      ),
    ),
  deploy: ({ settings }) => ({ tenants: new Map(Object.entries(settings.tenants)), unpriced: unpricedIn(settings) }),
};
