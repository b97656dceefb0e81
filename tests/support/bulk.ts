import { expect } from "vitest";
import { carryOut } from "../../src/runtime/bulk/job.ts";
import { first } from "./tenants.ts";

const ACTION = `id kind status tenant total changed skipped failed filter reason budget startedBy endedAt
  unchanged(first: 1000) { totalCount nodes { taskId outcome message } }`;
const DECLARED =
  "$kind: BulkActionKind!, $filter: TaskFilter, $all: Boolean, $budget: BudgetInput, $reason: String, $stage: String";
const GIVEN = "kind: $kind, filter: $filter, all: $all, budget: $budget, reason: $reason, stage: $stage";

export const startBulk = (api, kind, filter, more = {}) =>
  first(api, `mutation (${DECLARED}, $key: String) { startBulkAction(${GIVEN}, idempotencyKey: $key) { ${ACTION} } }`, {
    kind,
    filter,
    ...more,
  });

export const dryRun = async (api, kind, filter, more = {}) =>
  (
    await first(api, `query (${DECLARED}) { bulkActionDryRun(${GIVEN}) { nodes { taskId outcome message } } }`, {
      ...{ kind, filter, ...more },
    })
  ).nodes;

export const bulkAction = (api, id) => first(api, `query ($id: ID!) { bulkAction(id: $id) { ${ACTION} } }`, { id });

export const stopBulk = (api, id) => first(api, "mutation ($id: ID!) { stopBulkAction(id: $id) { status } }", { id });

/** Waits for a scheduler to carry the action out, and gives it. */
export async function untilEnded(api, { id }, timeout = 20_000) {
  await expect.poll(async () => (await bulkAction(api, id)).endedAt, { timeout }).not.toBeNull();
  return bulkAction(api, id);
}

/** Carries the action out in a process that has no scheduler, and gives it. */
export async function finish(api, { id }, services = api.app.core) {
  await carryOut(services, id, new AbortController().signal);
  return bulkAction(api, id);
}

/** Gives the fork's id. */
export const retry = async (api, taskId) =>
  (await first(api, "mutation ($taskId: ID!) { retryTask(taskId: $taskId) { id } }", { taskId })).id;
