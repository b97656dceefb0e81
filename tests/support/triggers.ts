import { randomUUID } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { expect, vi } from "vitest";
import { backgroundJobs } from "../../src/app/core/roles.ts";
import { parseDuration } from "../../src/domain/core/time.ts";
import { subjectsProjection } from "../../src/projections/audit/projection.ts";
import { deliveriesProjection } from "../../src/projections/triggers/projection.ts";
import { SYSTEM_CLOCK } from "../../src/runtime/core/clock.ts";
import { launch } from "./app.ts";
import { SECRET } from "./config.ts";

export { SECRET };

/** Signed by the reference library of Standard Webhooks. */
export async function deliver({ url }, name, id, payload, { secret = SECRET, at = new Date() } = {}) {
  const body = typeof payload === "string" ? payload : JSON.stringify(payload);
  const headers = {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(at / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, at, body),
  };
  const response = await fetch(`${url}/hooks/${name}`, { method: "POST", headers, body });
  return { status: response.status, ...(await response.json()) };
}

export async function historyOf(api, name) {
  const entries = [];
  for (let after = null, more = true; more; ) {
    const { trigger } = await api.query(
      `query ($name: String!, $after: String) { trigger(name: $name) { history(first: 1000, after: $after) {
        nodes { type at reason instant count taskId message } pageInfo { hasNextPage endCursor } } } }`,
      { name, after },
    );
    entries.push(...trigger.history.nodes);
    ({ endCursor: after, hasNextPage: more } = trigger.history.pageInfo);
  }
  return entries;
}

/** Such as "Fired schedule", for all but the definition. */
export const storyOf = async (api, name) =>
  (await historyOf(api, name))
    .slice(1)
    .map(({ type, reason }) => `${type.replace(/^(Trigger|Delivery)/, "")} ${reason ?? ""}`.trim());

export const runsOf = async (api, trigger) =>
  (
    await api.query(
      `{ tasks(filter: { trigger: "${trigger}" }, first: 1000) { nodes { id status subject priority briefing createdAt } } }`,
    )
  ).tasks.nodes;

export const onTrigger = async (api, verb, name, fields = "paused", more = "") =>
  (await api.query(`mutation { it: ${verb}Trigger(name: "${name}" ${more}) ${fields && `{ ${fields} }`} }`)).it;

/** Fires a trigger by hand, and gives its run's id. The answer lacks that if routing takes over a second, so it asks again. */
export async function fired(api, name, payload = null) {
  const text =
    "mutation ($name: String!, $payload: JSON, $key: String) { fireTrigger(name: $name, payload: $payload, idempotencyKey: $key) { taskId } }";
  const variables = { name, payload, key: randomUUID() };
  return vi.waitUntil(async () => (await api.query(text, variables)).fireTrigger.taskId, { timeout: 20_000 });
}

/** The whole product on a clock that the test sets. `at(time)` moves it, and has a scheduler make one round. */
export async function simulated(parts, start) {
  const clock = { now: Date.parse(start) };
  const api = await launch(parts, undefined, {
    roles: ["api", "worker", "projector"],
    clock: { ...SYSTEM_CLOCK, now: () => clock.now },
  });
  const newScheduler = () => backgroundJobs(api.app.core);
  let jobs = newScheduler();
  const at = async (time) => {
    clock.now = typeof time === "string" ? Date.parse(time) : time;
    await Promise.all(
      [deliveriesProjection, subjectsProjection].map((each) => api.app.core.readModels.reachHead(each)),
    );
    await Promise.all(jobs.map((job) => job.run(new AbortController().signal)));
  };
  await at(start);
  return {
    ...api,
    clock,
    at,
    after: (text) => at(clock.now + parseDuration(text)),
    restartScheduler() {
      jobs = newScheduler();
    },
    /** Waits until no task has anything to do. */
    settled: () =>
      expect
        .poll(
          async () =>
            (await api.query("{ tasks(filter: { status: [QUEUED, RUNNING] }) { totalCount } }")).tasks.totalCount,
        )
        .toBe(0),
  };
}

/** Triggers that give "agent" the goal "Go.", unless they say otherwise. */
export const runs = (triggers) =>
  Object.fromEntries(
    Object.entries(triggers).map(([name, trigger]) => [name, { agent: "agent", goal: "Go.", ...trigger }]),
  );
