import { getIntrospectionQuery } from "graphql";
import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { scripted } from "../../support/scripted-model.ts";

const START = "mutation ($input: StartTaskInput!) { startTask(input: $input) { id } }";
const nested = (levels) => JSON.parse(`${"[".repeat(levels)}${"]".repeat(levels)}`);
const startWith = (input) => ({ input: { agent: "agent", goal: "Go.", ...input } });
const deepQuery = (rounds) =>
  `{ tasks { nodes { ${"toolCalls { nodes { task { ".repeat(rounds)} id ${"} } }".repeat(rounds)} } } }`;

async function errorOverSocket(api, query, variables) {
  const { errors } = api.subscribe(query, variables);
  await expect.poll(() => errors.length).toBeGreaterThan(0);
  return errors[0].reason ?? `${errors[0].extensions.code}: ${errors[0].message}`;
}

test("past each limit comes LIMIT_EXCEEDED with its name, over HTTP and WebSocket alike, and nothing is stored", async () => {
  const api = await launch({ model: scripted("Done.") });
  const cases = [
    ["requestBytes", START, startWith({ goal: "x".repeat(9 * 1024 * 1024) })],
    ["jsonDepth", START, startWith({ context: nested(65) })],
    ["jsonDepth", START, startWith({ context: nested(1000) })],
    [
      "jsonDepth",
      `mutation { startTask(input: { agent: "agent", goal: "Go.", context: ${"[".repeat(5000)} }) { id } }`,
    ],
    ["queryDepth", deepQuery(4)],
    ["queryDepth", deepQuery(500)],
    ["queryDepth", `{ ...A } fragment A on Query ${deepQuery(4)}`],
    ["queryTokens", `{ ${"__typename ".repeat(20_000)} }`],
    ["pageSize", "{ tasks(first: 1001) { totalCount } }"],
  ];
  for (const [limit, query, variables] of cases) {
    await expect(api.query(query, variables), limit).rejects.toMatchObject(
      refusal("LIMIT_EXCEEDED", `limits.${limit}`),
    );
    expect(await errorOverSocket(api, query, variables)).toMatch(new RegExp(`^LIMIT_EXCEEDED: .*limits.${limit}`));
  }
  expect((await api.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(0);
  expect(api.logged).toEqual([]);
});

test("what is just inside the limits works", async () => {
  const api = await launch({ model: scripted("Done.") });
  const goal = "x".repeat(8_000_000);
  const id = await api.start({ goal, context: nested(64) });
  expect((await api.until(id, "COMPLETED")).goal === goal).toBe(true);
  await api.query(deepQuery(3));
  await api.query(getIntrospectionQuery());
});

test("subscriptions on one connection, rows in one request and an actor's rate are bounded", async () => {
  const api = await launch({
    model: scripted("Done."),
    limits: { subscriptionsPerConnection: 2, rowsPerRequest: 5, requestsPerSecond: 20 },
  });
  const socket = api.as("viewer").socket();
  const subscriptions = times(3, () => api.subscribe("subscription { tasksUpdated { id } }", {}, socket));
  await expect
    .poll(() => subscriptions.map(({ errors }) => errors[0]?.extensions.code))
    .toEqual([undefined, undefined, "LIMIT_EXCEEDED"]);

  for (let n = 0; n < 3; n++) await api.start();
  await expect(api.query("{ tasks { nodes { messages { nodes { role } } } } }")).rejects.toMatchObject(
    refusal("LIMIT_EXCEEDED", "rowsPerRequest"),
  );

  const answers = await Promise.all(times(200, () => api.as("auditor").post({ query: "{ __typename }" })));
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200, 429]));
  expect((await api.as("operator").post({ query: "{ __typename }" })).status).toBe(200);
});

test("malformed requests are the caller's error, and say what is wrong", async () => {
  const api = await launch({ model: scripted("Done.") });
  const cases = [
    ["{ not json", "cannot be read"],
    ["{}", "body"],
    [{ query: "{ tasks {" }, "Syntax Error"],
    [{ query: "{ taks { totalCount } }" }, 'Did you mean "task" or "tasks"'],
    [{ query: START, variables: { input: { agent: 1 } } }, "String cannot represent"],
    [
      { query: "query ($t: DateTime) { tasks(filter: { since: $t }) { totalCount } }", variables: { t: "yesterday" } },
      "yesterday",
    ],
    [{ query: '{ tasks(after: "nonsense") { totalCount } }' }, "not a cursor"],
    [{ query: "subscription { tasksUpdated { id } }" }, "WebSocket"],
  ];
  for (const [body, text] of cases) {
    const { errors } = await (await api.post(body)).json();
    expect(errors[0]).toMatchObject({ message: expect.stringContaining(text), extensions: { code: "BAD_USER_INPUT" } });
  }
  expect(api.logged).toEqual([]);
});
