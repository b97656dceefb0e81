import type { TaskCriteria, TaskSummary } from "../../domain/task/summary.ts";
import type { Sql } from "../../runtime/sql.ts";
import { type Listing, listing, timestamp } from "../listing.ts";
import { cleanText } from "../projection.ts";
import { tasksProjection } from "./projection.ts";

export function listTasks(sql: Sql, criteria: TaskCriteria): Listing<TaskSummary> {
  return listing(sql, tasksProjection, [
    ["agent = any(?)", criteria.agents?.map(cleanText)],
    ["status = any(?)", criteria.statuses],
    ["subject_ref = ?", criteria.subjectRef],
    ["trigger = ?", criteria.trigger && cleanText(criteria.trigger)],
    ["created_at >= ?", timestamp(criteria.since)],
    ["created_at < ?", timestamp(criteria.until)],
  ]);
}
