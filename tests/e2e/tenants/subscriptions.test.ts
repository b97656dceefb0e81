import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { eventsWhere } from "../../support/audit.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { first, tenantTokens, wordIn } from "../../support/tenants.ts";

const parts = {
  model: scripted((request) => asks(["order", { ref: 40, note: { word: wordIn(request) } }]), "Done."),
  tools: { order: { effect: "read", input: { type: "object" }, auditFields: ["ref", "note"], run: () => "Shipped." } },
  agents: { other: { instructions: "Follow the script.", tools: ["order"] } },
  auth: tenantTokens("acme", "globex"),
};

/** Subscribes once for each token and filter, before any subject exists. */
async function subscribeAll(api, service, query, pairs) {
  const sockets = new Map([...new Set(pairs.map(([token]) => token))].map((token) => [token, api.as(token).socket()]));
  const feeds = pairs.map(([token, filter]) => api.subscribe(query, { filter }, sockets.get(token)));
  await expect.poll(() => api.app.core[service].subscribers).toBe(pairs.length);
  return feeds;
}

/** The same subject's name is in two tenants and in none. Gives the ids of the tasks by their goals. */
async function work(api) {
  const ids = {};
  for (const [goal, input] of Object.entries({
    acmeAna: { tenant: "acme", subject: "ana" },
    acmeBob: { tenant: "acme", subject: "bob" },
    acmeOther: { tenant: "acme", subject: "ana", agent: "other" },
    globexAna: { tenant: "globex", subject: "ana" },
    plainAna: { subject: "ana" },
  }))
    ids[goal] = await api.start({ goal, ...input });
  await Promise.all(Object.values(ids).map((id) => api.until(id, "COMPLETED")));
  return ids;
}

const eraseAna = (api) => api.query('mutation { eraseSubject(subject: "ana", tenant: "acme") { id } }');

test("subscribers to tasks share one fold, and each hears only of its own scope, up to an erasure", async () => {
  const api = await launch(parts);
  const acme = ["acmeAna", "acmeBob", "acmeOther", "dryRun"];
  const cases = [
    ["admin", {}, [...acme, "globexAna", "plainAna"]],
    ["admin", { subject: "ana" }, ["plainAna"]],
    ["admin", { tenant: "globex", subject: "ana" }, ["globexAna"]],
    ["admin", { kind: ["REHEARSAL"] }, ["dryRun"]],
    ["acme-viewer", { status: ["COMPLETED"] }, acme],
    ["acme-viewer", { subject: "ana" }, ["acmeAna", "acmeOther", "dryRun"]],
    ["acme-viewer", { agent: "other" }, ["acmeOther"]],
    ["globex-viewer", { status: ["COMPLETED"] }, ["globexAna"]],
    ["globex-viewer", { agent: "other" }, []],
    ["acme-ana", {}, ["acmeAna"]],
    ["acme-ana", { subject: "ana" }, ["acmeAna"]],
    ["acme-ana", { agent: "other" }, []],
    ["acme-bob", {}, ["acmeBob"]],
    ["acme-bob", { subject: "ana" }, []],
    ["globex-ana", {}, ["globexAna"]],
    ["globex-bob", {}, []],
    ["user", {}, []],
  ];
  const query = "subscription ($filter: TaskFilter) { tasksUpdated(filter: $filter) { id erased } }";
  const feeds = await subscribeAll(api, "taskUpdates", query, cases);
  const ids = await work(api);
  ids.dryRun = (await first(api, `mutation { forkTask(input: { taskId: "${ids.acmeAna}" }) { id } }`)).id;
  await api.until(ids.dryRun, "COMPLETED");
  await eraseAna(api);

  const goalsIn = (seen) => Object.keys(ids).filter((goal) => seen.some(({ id }) => id === ids[goal]));
  await expect
    .poll(() => feeds.map(({ seen }) => goalsIn(seen).sort()))
    .toEqual(cases.map(([, , goals]) => goals.toSorted()));
  const isAnas = (goal) => ["acmeAna", "acmeOther", "dryRun"].includes(goal);
  await expect
    .poll(() => feeds.map(({ seen }) => goalsIn(seen.filter(({ erased }) => erased)).sort()))
    .toEqual(cases.map(([, , goals]) => goals.filter(isAnas).sort()));
  expect([feeds.flatMap(({ errors }) => errors), api.logged]).toEqual([[], []]);
});

test("a subscriber is woken by each kind of condition on a task", async () => {
  const model = scripted(asks(["broken", {}]), asks(["ask_person", { question: "Which?" }]));
  const broken = { effect: "read", run: () => Promise.reject(new Error("Out of order.")) };
  const api = await launch({ model, tools: { broken }, agent: { tools: ["broken", "ask_person"] } });
  const filters = [{ failedTool: "broken" }, { hasFailedCalls: true }, { asking: true }, { waitingFor: "INPUT" }];
  const query = "subscription ($filter: TaskFilter) { tasksUpdated(filter: $filter) { id } }";
  const pairs = filters.map((filter) => ["viewer", filter]);
  const feeds = await subscribeAll(api, "taskUpdates", query, pairs);
  const id = await api.start();
  await expect.poll(() => feeds.map(({ seen }) => seen[0]?.id)).toEqual(filters.map(() => id));
  const forks = api.subscribe(query, { filter: { forkOf: id } });
  await expect.poll(() => api.app.core.taskUpdates.subscribers).toBe(filters.length + 1);
  const fork = await first(api, `mutation { forkTask(input: { taskId: "${id}" }) { id } }`);
  await expect.poll(() => forks.seen[0]).toEqual(fork);
});

test("a subscriber to events gets what the list gives for the same token and filter, up to an erasure", async () => {
  const api = await launch(parts);
  const since = new Date().toISOString();
  const filters = [
    { agent: "other", type: ["TaskStarted", "TaskCompleted"] },
    { subject: "ana" },
    { actor: "admin", type: ["TaskStarted"] },
    { tool: "order", effect: "READ", since },
    { model: "default", type: ["ModelReplied"], until: "2999-01-01T00:00:00Z" },
    { auditFields: { ref: "40" } },
    { auditFields: { note: { word: "acmeBob" } } },
    { auditFields: {} },
    { text: "acmeBob" },
    { text: "shipping", subject: "ana" },
  ];
  const pairs = ["auditor", "acme-auditor", "globex-viewer"].flatMap((token) => filters.map((each) => [token, each]));
  const erasure = { subject: "ana", type: ["SubjectKeyDestroyed"] };
  const erasures = ["acme-auditor", "acme-viewer", "globex-auditor", "auditor"].map((token) => [token, erasure]);
  const query = "subscription ($filter: EventFilter) { events(filter: $filter) { position } }";
  const feeds = await subscribeAll(api, "eventFollower", query, [...pairs, ...erasures]);
  await work(api);

  const listed = await Promise.all(pairs.map(([token, filter]) => eventsWhere(api.as(token), filter)));
  expect(listed.slice(0, 2 * filters.length).every(({ length }) => length > 0)).toBe(true);
  await expect
    .poll(() => feeds.slice(0, pairs.length).map(({ seen }) => seen))
    .toEqual(listed.map((events) => events.map(({ position }) => ({ position }))));
  await eraseAna(api);
  await expect.poll(() => feeds.slice(pairs.length).map(({ seen }) => seen.length)).toEqual([1, 0, 0, 0]);
  expect([feeds.flatMap(({ errors }) => errors), api.logged]).toEqual([[], []]);
});
