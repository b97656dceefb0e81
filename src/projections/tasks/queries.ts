import type { TaskCriteria, TaskSummary } from "../../domain/summary/task-summary.ts";
import { type Condition, equalities, oneOf, timestamp } from "../engine/conditions.ts";
import { type Listed, type Listing, listing } from "../engine/listing.ts";
import { cleanText, LIVE_SCHEMA, withUsual } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { tasksProjection, USUAL_SUMMARY } from "./projection.ts";
import { openSummary, type StoredSummary } from "./summaries.ts";

type Item = { summary: StoredSummary["summary"]; text: string | null };
const ITEM = `json_build_object('summary', ${withUsual("summary", USUAL_SUMMARY)}, 'text', encode(text, 'base64'))`;

export async function listTasks(
  sources: ReadModels,
  criteria: TaskCriteria,
  allowStale: boolean,
): Promise<Listing<TaskSummary>> {
  await sources.ready(tasksProjection, allowStale);
  const { page, count } = listing<Item>(sources.sql, tasksProjection, taskConditions(criteria), ITEM);
  // All at once, so that a page's keys are read together.
  const open = async ({ sortKey, item: { summary, text } }: Listed<Item>) => ({
    sortKey,
    item: await openSummary(sources, { summary, text: text === null ? null : Buffer.from(text, "base64") }),
  });
  return { count, page: async (...range) => Promise.all((await page(...range)).map(open)) };
}

export async function taskIdsStartingWith(models: ReadModels, start: string, limit: number): Promise<string[]> {
  await models.ready(tasksProjection, false);
  const matching = `select id from ${LIVE_SCHEMA}.tasks where starts_with(id, $1) limit $2`;
  return models.ids(matching, [cleanText(start), limit]);
}

export function taskConditions(criteria: TaskCriteria): Condition[] {
  const { failedTool } = criteria;
  return [
    ["kind = any(?)", criteria.kinds],
    ...equalities({ fork_of: criteria.forkOf }),
    oneOf("agent", criteria.agents?.map(cleanText)),
    ["summary ->> 'agentVersion' = ?", criteria.agentVersion && cleanText(criteria.agentVersion)],
    oneOf("status", criteria.statuses),
    ["waiting_for @> ?", criteria.waitingFor && JSON.stringify([criteria.waitingFor])],
    ["asking = ?", criteria.asking],
    [`(status = 'PAUSED' and summary ->> 'trouble' is not null) = ?`, criteria.pausedItself],
    ["summary -> 'trouble' ->> 'cause' = ?", criteria.cause],
    ["(summary ->> 'retriedAs' is not null) = ?", criteria.retried],
    ["(failed_tools is not null) = ?", criteria.hasFailedCalls],
    ["failed_tools @> ?", failedTool === undefined ? undefined : JSON.stringify([cleanText(failedTool)])],
    ["subject_ref = ?", criteria.subjectRef],
    ["trigger = ?", criteria.trigger && cleanText(criteria.trigger)],
    ["created_at >= ?", timestamp(criteria.since)],
    ["created_at < ?", timestamp(criteria.until)],
    ["(summary -> 'updatedAt')::float8 >= ?", criteria.updatedSince],
    ["(summary -> 'updatedAt')::float8 < ?", criteria.updatedUntil],
  ];
}

export async function liveForkOf(models: ReadModels, taskId: string): Promise<string | undefined> {
  await models.reachHead(tasksProjection);
  const text = `select id from ${LIVE_SCHEMA}.tasks where fork_of = $1 and kind = 'REAL' order by place limit 1`;
  return (await models.ids(text, [taskId]))[0];
}
