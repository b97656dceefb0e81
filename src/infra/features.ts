import { FOLLOW_UP_TOOLS } from "../runtime/follow-ups/tools.ts";
import { archiveConfig } from "./archive/config.ts";
import { attachmentsConfig } from "./attachments/config.ts";
import { auditConfig } from "./audit/config.ts";
import type { ConfigFeature } from "./config/feature.ts";
import { configSchemaWith } from "./config/schema.ts";
import { credentialsConfig } from "./credentials/config.ts";
import { gatewayConfig } from "./gateway/config.ts";
import { memoryConfig } from "./memory/config.ts";
import { notificationsConfig } from "./notifications/config.ts";
import { protocolsConfig } from "./protocols/config.ts";
import { spendConfig } from "./spend/config.ts";
import { tenantsConfig } from "./tenants/config.ts";
import { transcriptionConfig } from "./transcription/config.ts";
import { triggersConfig } from "./triggers/config.ts";
import { workflowsConfig } from "./workflows/config.ts";
import { workspacesConfig } from "./workspaces/config.ts";

export const CONFIG_FEATURES: readonly ConfigFeature[] = [
  { tools: FOLLOW_UP_TOOLS },
  attachmentsConfig,
  credentialsConfig,
  transcriptionConfig,
  workflowsConfig,
  gatewayConfig,
  protocolsConfig,
  workspacesConfig,
  triggersConfig,
  memoryConfig,
  notificationsConfig,
  spendConfig,
  tenantsConfig,
  auditConfig,
  archiveConfig,
];

export const configSchema = configSchemaWith(CONFIG_FEATURES);
