import type { Json } from "../../domain/json.ts";
import type { CallStatus } from "../../domain/task/calls/state.ts";
import type { Instant } from "../../domain/time.ts";
import type { Sql } from "../../runtime/sql.ts";
import type { TaskCall } from "../../runtime/task/timeline.ts";
import { type Listing, listing, timestamp } from "../listing.ts";
import { cleanJson, cleanText } from "../projection.ts";
import { toolCallsProjection } from "./projection.ts";

export interface CallCriteria {
  tool?: string;
  statuses?: readonly CallStatus[];
  approvedBy?: string;
  /** Matches calls whose audit fields contain these. */
  auditFields?: Json;
  since?: Instant;
  until?: Instant;
}

export function listToolCalls(sql: Sql, criteria: CallCriteria): Listing<TaskCall> {
  const { tool, approvedBy, auditFields } = criteria;
  return listing(sql, toolCallsProjection, [
    ["tool = ?", tool && cleanText(tool)],
    ["status = any(?)", criteria.statuses],
    ["approved_by @> ?", approvedBy === undefined ? undefined : [cleanText(approvedBy)]],
    ["audit_fields @> ?", auditFields === undefined ? undefined : cleanJson(auditFields)],
    ["requested_at >= ?", timestamp(criteria.since)],
    ["requested_at < ?", timestamp(criteria.until)],
  ]);
}
