import { PerdureError } from "../../../domain/core/errors.ts";
import { chunksOf } from "../../../domain/core/lists.ts";
import { type EventCriteria, groupEvents } from "../../../projections/events/queries.ts";
import type { Services } from "../../core/services.ts";
import type { Records } from "./records.ts";

const ROWS_MAX = 1_000_000;
const PAGE_RECORDS = 1000;

/** What model calls and embeddings cost, for billing: a record for each tenant, UTC day, agent and model. */
export async function usageRecords({ readModels }: Services, criteria: EventCriteria): Promise<Records> {
  const by = ["TENANT", "DAY", "AGENT", "MODEL"] as const;
  const groups = await groupEvents(readModels, { ...criteria, billedOnly: true }, by, ROWS_MAX + 1);
  if (groups.length > ROWS_MAX)
    throw new PerdureError(
      "LIMIT_EXCEEDED",
      `The usage has more than ${ROWS_MAX} rows. Export a shorter period, or one tenant.`,
    );
  const records = groups
    .map((group) => ({ ...group, order: group.key.join("\0") }))
    .sort((a, b) => (a.order < b.order ? -1 : 1))
    .map(({ key: [tenant, day, agent, model], count: calls, tokens, costUsd }) => ({
      tenant,
      day,
      agent,
      model,
      calls,
      tokens,
      costUsd,
    }));
  async function* pages() {
    yield* chunksOf(records, PAGE_RECORDS);
  }
  return {
    count: records.length,
    columns: ["tenant", "day", "agent", "model", "calls", "tokens", "costUsd"],
    pages: pages(),
  };
}
