import { expect, test } from "vitest";
import { launch, TOKENS } from "../../support/app.ts";
import { gate } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { command } from "../../support/command.ts";
import { lookingModel, outsider, TOOLS } from "../../support/gateway.ts";
import { chunk, completion, sendChunks, sendJson } from "../../support/scripted-model.ts";
import { forkOf } from "../../support/workflows.ts";

const first = async (api, text, variables) => Object.values(await api.query(text, variables))[0];
const user = (content) => ({ role: "user", content });

async function started(parts = {}) {
  const { model, requests } = await lookingModel();
  return { api: await launch({ model, ...parts }), requests, model };
}

test("a tool loop is one observed task, whose requests, calls and cost an auditor can read", async () => {
  const { api, requests } = await started();
  const headers = { "Perdure-Agent": "reader", "Perdure-Subject": "Zo%C3%AB" };
  const { tasks } = await outsider(api, { headers, temperature: 0.5 }).loop("Read 2 pages.");
  const [id] = tasks;
  expect(tasks).toHaveLength(1);
  expect(await api.task(id)).toMatchObject({
    agent: "reader",
    subject: "Zoë",
    goal: "Read 2 pages.",
    reply: "All is read.",
    status: "WAITING",
  });
  expect((await api.task(id)).usage.costUsd).toBeCloseTo(0.3);

  const logged = (await api.events(id)).filter(({ type }) => type === "ModelRequested");
  expect(await Promise.all(logged.map(({ revision }) => api.request(id, revision)))).toEqual(requests);
  expect(requests[0]).toMatchObject({ model: "scripted", temperature: 0.5, tools: TOOLS });
  const { nodes } = await first(
    api,
    '{ toolCalls(filter: { tool: "lookup" }) { nodes { status arguments result supplied labels task { kind } } } }',
  );
  expect(nodes[1]).toEqual({
    ...{ status: "SUCCEEDED", arguments: { page: 1 }, result: "Page 1 is about walruses.", supplied: "reported" },
    ...{ labels: ["observed", "reported by the caller"], task: { kind: "OBSERVED" } },
  });
  expect((await first(api, '{ events(filter: { text: "walruses" }) { totalCount } }')).totalCount).toBe(2);
  expect(await first(api, "{ statistics { agent tasks } }")).toEqual([{ agent: "reader", tasks: 1 }]);
  await expect(api.send(id, "Hello?")).rejects.toMatchObject({ code: "CONFLICT" });
  await api.close(id);
  await api.until(id, "COMPLETED");
});

test("runs that say the same things stay apart, also across two processes, and so do tokens and subjects", async () => {
  const { api, model } = await started();
  const second = await launch({ model }, api.stores, { roles: ["api"] });
  const alike = await Promise.all([1, 2, 3].map(() => outsider(api).loop("Read 3 pages.")));
  const ids = [...new Set(alike.flatMap(({ tasks }) => tasks))];
  expect(await Promise.all(ids.map(async (id) => (await api.calls(id)).length))).toEqual([3, 3, 3]);

  const { messages, tasks } = await outsider(api).loop("Read 1 page.");
  const next = [...messages, user("Thanks.")];
  for (const other of [{ token: "admin" }, { user: "bo" }, { headers: { "Perdure-Agent": "other" } }])
    expect((await outsider(second, other).ask(next)).task).not.toBe(tasks[0]);
  expect((await outsider(second).ask(next)).task).toBe(tasks[0]);
});

test("a repeated request, a branch and a system prompt that changes all join their task, and add only what is new", async () => {
  const { api } = await started();
  const { ask, loop } = outsider(api);
  const withTime = ([system, ...rest]) => [{ ...system, content: `It is ${performance.now()}.` }, ...rest];
  const { messages, tasks } = await loop("Read 2 pages.", withTime);
  const again = [...messages, user("Once more?")];
  const branch = [...messages.slice(0, 3), { ...messages[3], content: "The page is gone." }];
  for (const each of [again, again, branch]) expect([(await ask(each)).task]).toEqual(tasks);
  expect((await api.messages(tasks[0])).filter(({ role }) => role === "USER").map(({ text }) => text)).toEqual([
    "Read 2 pages.",
    "Once more?",
  ]);
  expect((await api.calls(tasks[0])).map(({ result }) => result)).toEqual([
    "Page 0 is about walruses.",
    "Page 1 is about walruses.",
    "The page is gone.",
    null,
  ]);
});

test("a named run is one task even if its history is trimmed, and another after it has been closed", async () => {
  const { api } = await started();
  const { ask } = outsider(api, { headers: { "Perdure-Run": "run-7" } });
  const opening = await ask([user("Hello.")]);
  const later = await ask([opening.message, user("And now?")]);
  expect(later.task).toBe(opening.task);
  expect((await api.messages(later.task)).map(({ role }) => role)).toEqual(["USER", "AGENT", "USER", "AGENT"]);
  await api.close(later.task);
  expect((await ask([user("Hello.")])).task).not.toBe(opening.task);
});

test("a history from before the gateway is recorded as the caller's word, at no cost", async () => {
  const { api } = await started();
  const { messages } = await outsider(api, { token: "admin" }).loop("Read 2 pages.");
  const { task } = await outsider(api).ask([...messages, user("Thanks.")]);
  expect((await api.calls(task)).map(({ status }) => status)).toEqual(["SUCCEEDED", "SUCCEEDED"]);
  expect((await api.task(task)).usage).toMatchObject({ steps: 1, inputTokens: 100 });
  expect((await api.fields(task, "story { nodes { sentence } }")).story.nodes[1].sentence).toBe(
    "The caller reported that a model asked for lookup.",
  );
});

test("text is passed on as it is written, and a caller that leaves is still charged", async () => {
  const rest = gate();
  const { url } = await backend(async (_request, response) => {
    sendChunks(response, [chunk({ content: "First" })]);
    await rest.opened;
    sendChunks(response, [chunk({ content: " and last." }, "stop"), "[DONE]"]);
    response.end();
  });
  const api = await launch({ model: { model: "scripted", baseUrl: url, price: { input: 1, output: 1 } } });
  const open = () =>
    outsider(api)
      .client.chat.completions.create({
        model: "default",
        messages: [user("Go.")],
        stream: true,
        stream_options: { include_usage: true },
      })
      .withResponse();

  const left = await open();
  left.data.controller.abort();
  const id = left.response.headers.get("Perdure-Task");
  await api.waitFor(id, async () => expect(await api.eventTypes(id)).toContain("ModelAbandoned"));
  expect((await api.task(id)).usage.costUsd).toBeGreaterThan(0);

  const { data, response } = await open();
  const chunks = [];
  for await (const each of data) chunks.push(each) && rest.open();
  expect(
    chunks.map(
      ({ choices, usage }) => choices[0]?.delta.content ?? choices[0]?.finish_reason ?? typeof usage.total_tokens,
    ),
  ).toEqual(["First", " and last.", "stop", "number"]);
  expect((await api.task(response.headers.get("Perdure-Task"))).reply).toBe("First and last.");
});

test("refusals come in OpenAI's form, and say whether to try again", async () => {
  const upstream = async (status, message) => ({
    model: "m",
    baseUrl: (await backend((_request, response) => sendJson(response, { error: { message } }, status))).url,
  });
  const models = {
    locked: await upstream(401, "Bad API key."),
    small: await upstream(400, "The prompt is too long."),
    busy: { ...(await upstream(503, "Away.")), fallback: "default" },
  };
  const { api, requests } = await started({
    models,
    agents: { capped: { instructions: "Work.", spend: { day: { usd: 0.05 } } } },
  });
  const refusal = (options, more) =>
    outsider(api, options)
      .ask([user("Go.")], more)
      .catch(({ status, message, headers }) => `${status} ${headers.get("x-should-retry")} ${message}`);

  expect(await refusal({ token: "wrong" })).toMatch(/^401 false/);
  for (const token of ["user", "viewer"]) expect(await refusal({ token })).toMatch(/^403 false .*operator/);
  expect(await refusal({}, { model: "gpt" })).toMatch(/^404 false .*The models are: default/);
  expect(await refusal({}, { n: 2 })).toMatch(/^400 false .*only one choice/);
  expect(await refusal({}, { messages: [{ role: "robot" }] })).toMatch(/^400 false .*messages\[0\].role/);
  expect(await refusal({ headers: { "Perdure-Agent": "a b" } })).toMatch(/^400 false .*An agent's name/);
  expect(await refusal({}, { model: "locked" })).toMatch(/^502 false .*Bad API key/);
  expect(await refusal({}, { model: "small" })).toMatch(/^400 false .*too long/);
  expect(requests).toEqual([]);

  const { task } = await refusal({}, { model: "busy", messages: [user("Go on.")] });
  expect(await api.eventTypes(task)).toEqual([
    "TaskStarted",
    "ModelRequested",
    "ModelFailed",
    "ModelRequested",
    "ModelReplied",
  ]);
  const capped = { headers: { "Perdure-Agent": "capped" } };
  expect(await refusal(capped)).toHaveProperty("task");
  expect(await refusal(capped)).toMatch(/^429 false .*cap/);
  expect((await outsider(api).client.models.list()).data.map(({ id }) => id)).toContain("busy");
});

test("what is redacted reaches neither the log nor the model, and an erasure ends the task", async () => {
  const { api, requests } = await started({ audit: { redact: { patterns: ["emails"] } } });
  const { ask, loop } = outsider(api, { user: "ana" });
  const { messages, tasks } = await loop("Read 1 page for ana@example.com.");
  expect(tasks).toHaveLength(1);
  expect(JSON.stringify([requests, await api.events(tasks[0])])).not.toContain("ana@example.com");

  await api.query('mutation { eraseSubject(subject: "ana") { __typename } }');
  expect(await api.task(tasks[0])).toMatchObject({ status: "CANCELLED", goal: null, reply: null });
  expect(await api.request(tasks[0], 1)).toBeNull();
  expect((await ask([...messages, user("Still there?")])).task).not.toBe(tasks[0]);
  expect(await first(api, "{ verifyLog { ok } }")).toEqual({ ok: true });
});

test("one tenant's conversation neither joins nor shows to another's", async () => {
  const tokens = [
    ...TOKENS,
    ...["north", "south"].map((tenant) => ({ token: tenant, actor: "app", roles: ["operator"], tenant })),
  ];
  const { api } = await started({ auth: { tokens } });
  const { messages, tasks } = await outsider(api, { token: "north" }).loop("Read 1 page.");
  expect((await outsider(api, { token: "south" }).ask([...messages, user("More.")])).task).not.toBe(tasks[0]);
  const named = (token) => outsider(api, { token, headers: { "Perdure-Run": "shared" } }).ask([user("Hello.")]);
  expect((await named("north")).task).not.toBe((await named("south")).task);
  expect([await api.as("south").task(tasks[0]), await api.fields(tasks[0], "tenant")]).toEqual([
    null,
    { tenant: "north" },
  ]);
});

test("an idle task completes, and a call whose result never came is withdrawn", async () => {
  const { api } = await started({ gateway: { idleTimeout: "200ms" } });
  const { task } = await outsider(api).ask([user("Read 1 page.")]);
  await api.until(task, "COMPLETED");
  expect(await api.calls(task)).toMatchObject([{ status: "CANCELLED" }]);
});

test("an observed task can be forked from any revision, compared, and evaluated", async () => {
  const { api } = await started();
  const { loop } = outsider(api, { headers: { "Perdure-Agent": "reader" } });
  const [[taskId], [longer]] = [(await loop("Read 2 pages.")).tasks, (await loop("Read 3 pages.")).tasks];
  const run = (...args) => command([...args, "--url", api.url, "--token", "admin"]);
  for (const { revision: atRevision } of await api.events(taskId)) {
    const fork = await forkOf(api, { taskId, atRevision });
    expect((await api.until(fork, "INPUT")).reply).toBe("All is read.");
    expect((await run("diff", taskId, fork)).code, `from ${atRevision}`).toBe(0);
  }
  expect(await run("diff", taskId, longer)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("First difference at step 3"),
  });
  expect(await run("eval", "--agent", "reader")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Runs +2 +2\nSuccess +100% +100%/),
  });
});

test("closing a task waits for a reply that is still on its way", async () => {
  const [arrived, slow] = [gate(), gate()];
  const complete = async ({ messages }) => {
    if (messages[0].content !== "Slow.") return completion("Done.");
    arrived.open();
    await slow.opened;
    return completion("Done.");
  };
  const api = await launch({ model: { complete } });
  const { ask } = outsider(api, { headers: { "Perdure-Run": "one" } });
  const waiting = ask([user("Slow.")]);
  await arrived.opened;
  const { task } = await ask([user("Quick.")]);
  await api.close(task);
  slow.open();
  expect((await waiting).message.content).toBe("Done.");
  await api.until(task, "COMPLETED");
});
