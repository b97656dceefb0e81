import { duration } from "../../domain/core/time.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { section } from "../core/config-fields.ts";

const sections = { gateway: section({ idleTimeout: duration.prefault("30d") }).prefault({}) };
type OwnSections = typeof sections;

declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
}

export const gatewayConfig: ConfigFeature = {
  sections,
  deploy: ({ settings }) => ({ gateway: { idleMs: settings.gateway.idleTimeout } }),
};
