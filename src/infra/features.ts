import type { ConfigFeature } from "./config/feature.ts";
import { configSchemaWith } from "./config/schema.ts";
import { memoryConfig } from "./memory/config.ts";
import { triggersConfig } from "./triggers/config.ts";
import { workspacesConfig } from "./workspaces/config.ts";

export const CONFIG_FEATURES: readonly ConfigFeature[] = [workspacesConfig, triggersConfig, memoryConfig];

export const configSchema = configSchemaWith(CONFIG_FEATURES);
