import { createClient } from "graphql-ws";
import { expect, onTestFinished } from "vitest";
import WebSocket from "ws";
import { untilTaskPasses } from "./task-wait.ts";

const TASK = `id agent goal subject status waitingFor revision reply result question error stateBar createdAt updatedAt
  usage { steps inputTokens outputTokens totalTokens costUsd estimated seconds }`;
const CALL = `id tool version status arguments auditFields result error attempts contradicted effect
  approvals { actor onBehalfOf approved comment version }`;
const EVENT = "id revision type actor data content hash prevHash causationId erased";

/**
 * A client of the public API, over real sockets. A refusal is thrown, with its `code`.
 * For an app in this process, `local` can give its `feed`, to wait on events instead of polling, or take the place of HTTP.
 */
export function apiClient(url, token, headers = {}, local = {}) {
  const { feed, execute, untilPasses = untilTaskPasses } = local;
  const post = (body, more = {}) =>
    fetch(`${url}/graphql`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${token}`, ...headers, ...more },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });

  const send = async (body) => (execute ? execute(token, headers, body) : (await post(body)).json());

  async function query(text, variables = {}) {
    const { data, errors } = await send({ query: text, variables });
    if (errors) throw Object.assign(new Error(errors[0].message), { code: errors[0].extensions.code });
    return data;
  }

  const first = async (text, variables) => Object.values(await query(text, variables))[0];
  const fields = (id, selection, at = undefined) =>
    first(`query ($id: ID!, $at: Int) { task(id: $id, atRevision: $at) { ${selection} } }`, { id, at });

  async function all(id, list, selection) {
    const nodes = [];
    for (let after = null, more = true; more; ) {
      const text = `page: ${list}(first: 1000, after: ${JSON.stringify(after)}) { nodes { ${selection} } pageInfo { hasNextPage endCursor } }`;
      const { page } = await fields(id, text);
      nodes.push(...page.nodes);
      ({ endCursor: after, hasNextPage: more } = page.pageInfo);
    }
    return nodes;
  }

  function socket(connectionParams = {}) {
    const client = createClient({
      url: `${url.replace("http", "ws")}/graphql`,
      webSocketImpl: WebSocket,
      connectionParams: { authorization: `Bearer ${token}`, ...connectionParams },
      retryAttempts: 0,
    });
    onTestFinished(() => client.terminate());
    return client;
  }

  /** Collects what a subscription sends in `seen`, and what ends it in `errors`. */
  function subscribe(text, variables = {}, client = socket()) {
    const seen = [];
    const errors = [];
    const stop = client.subscribe(
      { query: text, variables },
      {
        next: (update) => (update.errors ? errors.push(...update.errors) : seen.push(Object.values(update.data)[0])),
        error: (error) => errors.push(...[error].flat()),
        complete: () => {},
      },
    );
    return { seen, errors, stop, client };
  }

  const task = (id, at = undefined) => fields(id, TASK, at);

  /** Waits until the task has that status, or waits for that reason, and gives it. */
  function until(id, state) {
    let now = null;
    const check = async () => {
      now = await task(id);
      expect(now.status === "WAITING" ? [now.status, ...now.waitingFor] : [now.status], now.stateBar).toContain(state);
      return now;
    };
    return untilPasses(check, { id, feed, revision: () => now?.revision });
  }

  /** Waits until the task has a call with that status, and gives the first. */
  function untilCall(id, status) {
    const check = async () => {
      const calls = await all(id, "toolCalls", CALL);
      expect(calls.map((call) => call.status)).toContain(status);
      return calls.find((call) => call.status === status);
    };
    return untilPasses(check, { id, feed });
  }

  const files = (path, init = {}) =>
    fetch(`${url}/files${path}`, {
      ...init,
      headers: { authorization: `Bearer ${token}`, ...headers, ...init.headers },
    });

  async function upload(body, { type, ...parameters } = {}) {
    const sent = { method: "POST", body, headers: type ? { "content-type": type } : {} };
    const answer = await (await files(`?${new URLSearchParams(parameters)}`, sent)).json();
    const [error] = answer.errors ?? [];
    if (error) throw Object.assign(new Error(error.message), { code: error.extensions.code });
    return answer;
  }

  const onTask = (name) => (taskId) =>
    first(`mutation ($taskId: ID!) { ${name}(taskId: $taskId) { ${TASK} } }`, { taskId });

  return {
    url,
    post,
    query,
    socket,
    subscribe,
    fields,
    task,
    upload,
    /** Gives the response. */
    download: (id) => files(`/${id}`),
    as: (other, otherHeaders = {}) => apiClient(url, other, otherHeaders, local),
    events: (id) => all(id, "events", EVENT),
    eventTypes: async (id) => (await all(id, "events", "type")).map(({ type }) => type),
    calls: (id) => all(id, "toolCalls", CALL),
    messages: (id) => all(id, "messages", "role text"),
    checkpoints: (id) => all(id, "checkpoints", "revision label"),
    request: async (id, revision) => bodyIn((await fields(id, `modelRequest(revision: ${revision})`)).modelRequest),
    /** Gives the new task's id. */
    start: async (input = {}) =>
      (
        await first("mutation ($input: StartTaskInput!) { startTask(input: $input) { id } }", {
          input: { agent: "agent", goal: "Do the work.", ...input },
        })
      ).id,
    /** Runs a check of the task until it passes, and gives its result. */
    waitFor: (id, check) => untilPasses(check, { id, feed }),
    until,
    untilCall,
    state: async (id, at = undefined) =>
      (
        await fields(
          id,
          "state { phase plan { id status blockedBy } facts { id text toolCallId } hypotheses { id text } changedFiles lastError fields version }",
          at,
        )
      ).state,
    children: (id) => all(id, "children", `${TASK} budget { steps tokens }`),
    signal: (taskId, name, payload = null, key = null) =>
      first(
        "mutation ($taskId: ID!, $name: String!, $payload: JSON, $key: String) { signalTask(taskId: $taskId, name: $name, payload: $payload, idempotencyKey: $key) { revision } }",
        { taskId, name, payload, key },
      ),
    compensate: onTask("compensateTask"),
    pause: onTask("pauseTask"),
    resume: onTask("resumeTask"),
    close: onTask("closeTask"),
    upgrade: (taskId, stage = null) =>
      first(
        `mutation ($taskId: ID!, $stage: String) { upgradeTask(taskId: $taskId, stage: $stage) { ${TASK} agentVersion } }`,
        { taskId, stage },
      ),
    cancel: (taskId, reason = null) =>
      first(`mutation ($taskId: ID!, $reason: String) { cancelTask(taskId: $taskId, reason: $reason) { id status } }`, {
        taskId,
        reason,
      }),
    send: (taskId, text, key = null, attachments = null) =>
      first(
        `mutation ($taskId: ID!, $text: String!, $key: String, $attachments: [ID!]) {
          sendMessage(taskId: $taskId, text: $text, idempotencyKey: $key, attachments: $attachments) { id revision } }`,
        { taskId, text, key, attachments },
      ),
    raise: (taskId, budget) =>
      first("mutation ($taskId: ID!, $budget: BudgetInput!) { raiseBudget(taskId: $taskId, budget: $budget) { id } }", {
        taskId,
        budget,
      }),
    approve: (id, more = {}) =>
      first(
        `mutation ($id: ID!, $version: Int, $comment: String, $arguments: JSON) {
          approveToolCall(id: $id, expectedVersion: $version, comment: $comment, arguments: $arguments) { ${CALL} } }`,
        { id, ...more },
      ),
    deny: (id, comment = null) =>
      first(`mutation ($id: ID!, $comment: String) { denyToolCall(id: $id, comment: $comment) { ${CALL} } }`, {
        id,
        comment,
      }),
    resolve: (id, resolution, more = {}) =>
      first(
        `mutation ($id: ID!, $resolution: Resolution!, $version: Int, $result: JSON) {
          resolveToolCall(id: $id, resolution: $resolution, expectedVersion: $version, result: $result) { ${CALL} } }`,
        { id, resolution, ...more },
      ),
  };
}

export const refusal = (code, text = "") => ({ code, message: expect.stringContaining(text) });

/** What `modelRequest` shows, without what it says about how the request was sent. */
export function bodyIn(shown) {
  if (!shown) return shown;
  const { provider, adapter, digest, ...body } = shown;
  return body;
}
