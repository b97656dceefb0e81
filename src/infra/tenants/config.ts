import { z } from "zod";
import type { ConfigFeature } from "../config/feature.ts";
import { unpricedModels } from "../config/references.ts";
import { count, section, tenantName } from "../core/config-fields.ts";
import { capsDollars, spendFields } from "../spend/config.ts";

const limitsSchema = section({ spend: section(spendFields).optional(), concurrency: count.optional() });

const sections = { tenants: z.record(tenantName, limitsSchema).default({}) };
type OwnSections = typeof sections;
declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
}

export const tenantsConfig: ConfigFeature = {
  sections,
  problems: (settings) =>
    Object.entries(settings.tenants).flatMap(([name, limits]) =>
      unpricedModels(capsDollars(limits) ? Object.values(settings.agents) : [], settings).map(
        (model) => `tenants.${name}: models.${model} has no price, so a spend cap in usd could never be reached`,
      ),
    ),
  deploy: ({ settings }) => ({ tenants: new Map(Object.entries(settings.tenants)) }),
};
