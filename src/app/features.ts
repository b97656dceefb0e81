import type { GraphQLSchema } from "graphql";
import { buildApiSchema, printApiSchema } from "../api/core/schema.ts";
import { agentApp } from "./agent/feature.ts";
import { archiveApp } from "./archive/feature.ts";
import { attachmentsApp } from "./attachments/feature.ts";
import { auditApp } from "./audit/feature.ts";
import { bulkApp } from "./bulk/feature.ts";
import type { AppFeature } from "./core/feature.ts";
import { credentialsApp } from "./credentials/feature.ts";
import { delegationApp } from "./delegation/feature.ts";
import { deploysApp } from "./deploys/feature.ts";
import { evaluationApp } from "./evaluation/feature.ts";
import { followUpsApp } from "./follow-ups/feature.ts";
import { forksApp } from "./forks/feature.ts";
import { gatewayApp } from "./gateway/feature.ts";
import { memoryApp } from "./memory/feature.ts";
import { notificationsApp } from "./notifications/feature.ts";
import { progressApp } from "./progress/feature.ts";
import { protocolsApp } from "./protocols/feature.ts";
import { restoresApp } from "./restores/feature.ts";
import { retriesApp } from "./retries/feature.ts";
import { spendApp } from "./spend/feature.ts";
import { storyApp } from "./story/feature.ts";
import { tasksApp } from "./tasks/feature.ts";
import { tenantsApp } from "./tenants/feature.ts";
import { transcriptionApp } from "./transcription/feature.ts";
import { triggersApp } from "./triggers/feature.ts";
import { workflowsApp } from "./workflows/feature.ts";
import { workspacesApp } from "./workspaces/feature.ts";
/** A feature comes after those whose services it uses. */
export const FEATURES: readonly AppFeature[] = [
  attachmentsApp,
  credentialsApp,
  agentApp,
  transcriptionApp,
  tasksApp,
  progressApp,
  tenantsApp,
  spendApp,
  delegationApp,
  forksApp,
  storyApp,
  workflowsApp,
  deploysApp,
  retriesApp,
  gatewayApp,
  protocolsApp,
  evaluationApp,
  restoresApp,
  archiveApp,
  auditApp,
  notificationsApp,
  followUpsApp,
  bulkApp,
  workspacesApp,
  triggersApp,
  memoryApp,
];

export const PROJECTIONS = FEATURES.flatMap(({ projections = [] }) => projections);
let schema: GraphQLSchema | undefined;

export function apiSchema(): GraphQLSchema {
  schema ??= buildApiSchema(FEATURES.flatMap(({ resolvers = [] }) => resolvers));
  return schema;
}

export const schemaText = (): string => printApiSchema(apiSchema());
