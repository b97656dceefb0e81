import { agentFeature } from "./agent/feature.ts";
import { archiveEvents } from "./archive/events.ts";
import { authorshipEvents, sealEvents, trailEvents } from "./audit/events.ts";
import { ownerEvents } from "./audit/subject.ts";
import { timestampEvents } from "./audit/timestamp.ts";
import { verificationEvents } from "./audit/verification.ts";
import { bulkEvents } from "./bulk/bulk-action.ts";
import { credentialsFeature } from "./credentials/feature.ts";
import { listingRetryFeature } from "./credentials/listing.ts";
import { delegationFeature } from "./delegation/feature.ts";
import { deploysFeature } from "./deploys/feature.ts";
import { evaluationEvents } from "./evaluation/report.ts";
import { followUpEvents } from "./follow-ups/follow-up.ts";
import { forksFeature } from "./forks/feature.ts";
import { gatewayFeature } from "./gateway/feature.ts";
import { memoryFeature } from "./memory/feature.ts";
import { notificationEvents } from "./notifications/notification.ts";
import { retriesFeature } from "./retries/feature.ts";
import { spendEvents } from "./spend/events.ts";
import { composeDomain } from "./task/feature.ts";
import { tenantEvents } from "./tenants/limits.ts";
import { transcriptionFeature } from "./transcription/feature.ts";
import { triggersFeature } from "./triggers/feature.ts";
import { workflowsFeature } from "./workflows/feature.ts";
import { workspacesFeature } from "./workspaces/feature.ts";

/** A feature comes after those that it builds on. */
const FEATURES = [
  agentFeature,
  transcriptionFeature,
  delegationFeature,
  forksFeature,
  retriesFeature,
  workflowsFeature,
  gatewayFeature,
  workspacesFeature,
  triggersFeature,
  memoryFeature,
  deploysFeature,
  credentialsFeature,
  listingRetryFeature,
  { events: followUpEvents },
  { events: bulkEvents },
  { events: notificationEvents },
  { events: evaluationEvents },
  { events: spendEvents },
  { events: tenantEvents },
  { events: { ...ownerEvents, ...sealEvents, ...authorshipEvents, ...trailEvents } },
  { events: { ...timestampEvents, ...verificationEvents } },
  { events: archiveEvents },
];

const words = (text: string) => text.split(/\s+/);

/** Format 1 stores the fields of these events in this order, whichever feature each comes from. */
const FIELD_ORDER = {
  TaskStarted: words(`task agent agentVersion subjectRef keyRef conversation priority budget maxRepeats idleMs lineage
    origin mode variation maxDepth stage answers workspace undoOnFailure memory`),
  TaskForked: words(`task parent revision hash recordedUpTo tools agent agentVersion afresh variation doubted start
    noted editsGoal`),
};

export const DOMAIN = composeDomain(FEATURES, FIELD_ORDER);
