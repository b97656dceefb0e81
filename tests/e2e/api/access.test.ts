import { once } from "node:events";
import { expect, test } from "vitest";
import WebSocket from "ws";
import { refusal } from "../../support/api-client.ts";
import { launch, TOKENS } from "../../support/app.ts";
import { scripted } from "../../support/scripted-model.ts";

const READERS = "viewer operator approver auditor admin";
const ROLES = `user ${READERS}`;

/** Each operation, and the roles that may use it. */
const operations = (id) => ({
  [`{ task(id: "${id}") { status goal reply messages { nodes { text } } toolCalls { totalCount } } }`]: ROLES,
  "{ tasks { totalCount } }": ROLES,
  ...Object.fromEntries(
    [
      "stateBar",
      "error",
      "usage { steps }",
      "budget { steps }",
      "events { nodes { id } }",
      "checkpoints { nodes { label } }",
      "modelRequest(revision: 2)",
    ].map((field) => [`{ task(id: "${id}") { ${field} } }`, READERS]),
  ),
  [`{ task(id: "${id}", atRevision: 0) { id } }`]: READERS,
  "{ toolCalls { totalCount } }": `user ${READERS}`,
  '{ toolCall(id: "x") { id } }': `user ${READERS}`,
  "{ agents { name } readModels { name } }": READERS,
  'mutation { startTask(input: { agent: "agent", goal: "Go." }) { id } }': "user operator admin",
  'mutation { startTask(input: { agent: "agent", goal: "Go.", context: { admin: true } }) { id } }': "operator admin",
  'mutation { startTask(input: { agent: "agent", goal: "Go.", subject: "customer-2" }) { id } }': "operator admin",
  'mutation { startTask(input: { agent: "other", goal: "Go." }) { id } }': "operator admin",
  'mutation { sendMessage(taskId: "x", text: "Hi.") { id } }': "user operator admin",
  'mutation { closeTask(taskId: "x") { id } }': "user operator admin",
  'mutation { cancelTask(taskId: "x") { id } }': "user operator admin",
  ...Object.fromEntries(
    ["pauseTask", "resumeTask"].map((name) => [`mutation { ${name}(taskId: "x") { id } }`, "operator admin"]),
  ),
  'mutation { raiseBudget(taskId: "x", budget: { steps: 9 }) { id } }': "operator admin",
  'mutation { approveToolCall(id: "x") { id } }': "user approver admin",
  'mutation { denyToolCall(id: "x") { id } }': "user approver admin",
  'mutation { resolveToolCall(id: "x", resolution: FAILED) { id } }': "approver admin",
  "mutation { rebuild { events } }": "admin",
});

async function overSocket(socket, query) {
  for await (const { errors } of socket.iterate({ query })) return errors?.[0].extensions.code;
}

test("each role may do what it is meant to and no more, over HTTP and WebSocket alike", async () => {
  const api = await launch({ model: scripted("Done.") });
  const id = await api.as("user").start();
  await api.until(id, "COMPLETED");
  const clients = ROLES.split(" ").map((role) => ({ role, http: api.as(role), socket: api.as(role).socket() }));
  const allowed = async (attempt) => {
    const codes = await Promise.all(clients.map(attempt));
    return clients
      .filter((_, index) => codes[index] !== "FORBIDDEN")
      .map(({ role }) => role)
      .join(" ");
  };
  for (const [query, roles] of Object.entries(operations(id))) {
    expect(await allowed(({ http }) => http.query(query).catch(({ code }) => code)), query).toBe(roles);
    expect(await allowed(({ socket }) => overSocket(socket, query)), query).toBe(roles);
  }
  expect(await allowed(({ socket }) => overSocket(socket, `subscription { taskEvents(taskId: "${id}") { id } }`))).toBe(
    READERS,
  );
  expect(
    await allowed(({ socket }) => overSocket(socket, `subscription { taskUpdated(taskId: "${id}") { id } }`)),
  ).toBe(ROLES);
});

test("to a user, the tasks of other subjects and other agents do not exist", async () => {
  const api = await launch({
    model: scripted("Hello."),
    agents: { internal: { instructions: "Review the customer." } },
  });
  const user = api.as("user");
  const own = await user.start();
  const foreign = [
    await api.start({ subject: "customer-2" }),
    await api.start(),
    await api.start({ subject: "customer-1", agent: "internal" }),
  ];
  for (const id of foreign) {
    expect(await user.fields(id, "id")).toBeNull();
    await expect(user.send(id, "Hi.")).rejects.toMatchObject(refusal("NOT_FOUND"));
    await expect(user.cancel(id)).rejects.toMatchObject(refusal("NOT_FOUND"));
    expect(await overSocket(user.socket(), `subscription { tokenDeltas(taskId: "${id}") { text } }`)).toBe("NOT_FOUND");
  }
  const list = async (filter) =>
    (await user.query(`{ tasks(filter: ${filter}) { nodes { id subject } } }`)).tasks.nodes;
  expect([await list("{}"), await list('{ subject: "customer-2" }'), await list('{ agent: "internal" }')]).toEqual([
    [{ id: own, subject: "customer-1" }],
    [],
    [],
  ]);
});

test("a missing or wrong token is told so", async () => {
  const api = await launch({ model: scripted("Done.") });
  expect((await api.post({ query: "{ __typename }" }, { authorization: "" })).status).toBe(401);
  await expect(api.as("wrong").start()).rejects.toMatchObject(
    refusal("UNAUTHENTICATED", "not one that this server knows"),
  );
  await expect(overSocket(api.as("wrong").socket(), "{ __typename }")).rejects.toMatchObject({
    code: 4403,
    reason: expect.stringContaining("UNAUTHENTICATED"),
  });
});

test("only a relay may act for someone, and not for the runtime", async () => {
  const api = await launch({ model: scripted("Done.") });
  const actingFor = (token, person) => api.as(token, { "Perdure-On-Behalf-Of": person }).start();
  await expect(actingFor("admin", "someone")).rejects.toMatchObject(refusal("FORBIDDEN", "relay"));
  await expect(actingFor("relay", "worker:1")).rejects.toMatchObject(refusal("BAD_USER_INPUT"));
  const { events } = await api.fields(
    await actingFor("relay", "someone"),
    "events(first: 1) { nodes { actor onBehalfOf roles } }",
  );
  expect(events.nodes).toEqual([{ actor: "relay", onBehalfOf: "someone", roles: ["approver", "operator"] }]);
});

test("browsers may call only from this server or a listed origin", async () => {
  const api = await launch({ model: scripted("Done."), server: { origins: ["https://app.example"] } });
  const from = async (origin) => {
    const response = await api.post({ query: "{ __typename }" }, { origin });
    const socket = new WebSocket(`${api.url.replace("http", "ws")}/graphql`, "graphql-transport-ws", { origin });
    const opened = await once(socket, "open").then(
      () => socket.terminate() ?? true,
      () => false,
    );
    return [response.status, response.headers.get("access-control-allow-origin"), opened];
  };
  expect(await from("https://app.example")).toEqual([200, "https://app.example", true]);
  expect(await from(api.url)).toEqual([200, null, true]);
  expect(await from("https://other.example")).toEqual([403, null, false]);
});

test("a WebSocket opens only at /graphql", async () => {
  const api = await launch({ model: scripted("Done.") });
  const socket = new WebSocket(`${api.url.replace("http", "ws")}/other/graphql`, "graphql-transport-ws");
  await expect(once(socket, "open")).rejects.toThrow("400");
});

test("a relay for end users is logged by name, and must say which user it acts for", async () => {
  const tokens = [...TOKENS, { token: "app", actor: "app", roles: ["user"], relay: true, agents: ["agent"] }];
  const api = await launch({ model: scripted("Done."), auth: { tokens } });
  await expect(api.as("app").start()).rejects.toMatchObject(refusal("BAD_USER_INPUT", "Perdure-On-Behalf-Of"));
  const id = await api.as("app", { "Perdure-On-Behalf-Of": "customer-7" }).start();
  expect(await api.fields(id, "subject events(first: 1) { nodes { actor onBehalfOf } }")).toEqual({
    subject: "customer-7",
    events: { nodes: [{ actor: "app", onBehalfOf: expect.stringMatching(/^subject:/) }] },
  });
});
