import { describe, expect, onTestFinished, test, vi } from "vitest";
import WebSocket from "ws";
import { z } from "zod";
import { createClient } from "../../../src/client.ts";
import { launch, TOKENS } from "../../support/app.ts";
import { directedModel, gather } from "../../support/directed-model.ts";
import { shopTools } from "../../support/protocols.ts";
import { faultyProxy, freePort } from "../../support/proxy.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const START = { agent: "agent", goal: "Help." };
const texts = (updates) =>
  updates.flatMap(({ type, text }) => ({ text, withdrawn: "<withdrawn>" })[type] ?? []).join("");
const logged = (updates) => updates.filter(({ type }) => type === "message" || type === "call");

async function approvalOf(client, task) {
  for await (const update of client.follow(task))
    if (update.task?.pendingApprovals[0]) return update.task.pendingApprovals[0];
}

test("a client uploads, starts, decides, sends, cancels and waits for a result", async () => {
  const { tools, ran } = shopTools();
  const model = scripted(asks("refund"), asks("refund"), "Done.");
  const workflows = { add: { input: z.object({ n: z.number() }), run: (_flow, { n }) => ({ sum: n + 1 }) } };
  const { url } = await launch({ model, tools, workflows });
  const client = createClient({ url: `${url}/`, token: "admin" });

  const file = await client.upload(new File(["The total is 40."], "bill.txt"));
  const task = await client.start({ ...START, attachments: [file] });
  expect(await client.deny(await approvalOf(client, task), { comment: "No." })).toMatchObject({ status: "DENIED" });
  await client.approve((await approvalOf(client, task)).id, { arguments: { order: "7" } });
  expect(await client.result(task.id)).toEqual({ status: "COMPLETED", reply: "Done.", result: null });
  expect([ran, JSON.stringify(model.requests[0])]).toEqual([
    [["refund", "7"]],
    expect.stringContaining("The total is 40."),
  ]);

  expect((await client.result(await client.start({ agent: "add", input: { n: 1 } }))).result).toEqual({ sum: 2 });
  const other = await client.start({ ...START, conversation: true });
  await client.send(other, "Also this.");
  await client.cancel(other, "Not wanted.");
  expect(await client.result(other)).toMatchObject({ status: "CANCELLED", error: "Not wanted." });
  expect(await client.task("none")).toBeNull();
});

test("a refusal has the API's code, and is not tried again", async () => {
  const { url } = await launch({ model: scripted("Hello.") });
  const client = createClient({ url, token: "user" });
  await expect(client.start({ agent: "other", goal: "Hi." })).rejects.toMatchObject({
    name: "RequestError",
    code: "FORBIDDEN",
  });
  await expect(client.result("none")).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expect(createClient({ url, token: "wrong" }).result("none")).rejects.toMatchObject({ code: "UNAUTHENTICATED" });
  await expect(createClient({ url: `${url}/elsewhere`, token: "user" }).task("a")).rejects.toThrow(
    "is not a Perdure server",
  );
  const away = createClient({ url: `http://127.0.0.1:${await freePort()}`, token: "user", retryForMs: 1 });
  await expect(away.task("a")).rejects.toMatchObject({
    code: "UNAVAILABLE",
    message: expect.stringContaining("ECONNREFUSED"),
  });
  await expect(away.result("a", { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({ name: "TimeoutError" });
  expect(() => createClient({ url: "localhost:4000", token: "user" })).toThrow("is not a URL");
});

test("a mutation whose answer is lost is sent again, and counts once", async () => {
  const { tools, ran } = shopTools();
  const api = await launch({ model: scripted(asks("book"), asks("lookup"), "Booked.", "Anything else?"), tools });
  let [loses, meanwhile] = [false, async () => {}];
  async function losing(url, init) {
    const response = await fetch(url, init);
    if (!String(init.body).includes("mutation")) return response;
    loses = !loses;
    if (!loses) return response;
    await meanwhile();
    throw new TypeError("fetch failed");
  }
  const client = createClient({ url: api.url, token: "user", fetch: losing });

  const task = await client.start({ ...START, conversation: true });
  const call = await approvalOf(client, task);
  // The repeat comes when the task has long forgotten the call.
  meanwhile = () => api.until(task.id, "INPUT");
  expect(await client.approve(call)).toMatchObject({ status: "SUCCEEDED" });
  await client.send(task, "Thanks.");
  meanwhile = async () => {};
  await expect(client.deny(call)).rejects.toMatchObject({ code: "CONFLICT" });
  await client.cancel(task);

  expect((await api.messages(task.id)).map(({ text }) => text)).toEqual([
    "Help.",
    "Booked.",
    "Thanks.",
    "Anything else?",
  ]);
  expect([ran.length, (await api.query("{ tasks { totalCount } }")).tasks.totalCount]).toEqual([2, 1]);
});

test("a thread is one task for each caller, subject and agent, and each message counts once", async () => {
  const api = await launch({ model: scripted("Hello."), agents: { other: { instructions: "Other." } } });
  const client = createClient({ url: api.url, token: "admin" });
  const say = (goal, idempotencyKey, more = {}) =>
    client.start({ agent: "agent", thread: "t", goal, idempotencyKey, ...more });
  const said = await Promise.all([say("Yes.", "a"), say("Yes.", "a"), say("Yes.", "b"), say("Yes.", "b")]);
  const [{ id }] = said;
  expect(said.map((task) => [task.id, task.conversation])).toEqual(said.map(() => [id, true]));
  expect((await api.messages(id)).filter(({ role }) => role === "USER")).toHaveLength(2);
  for (const key of ["a", "b"]) await expect(say("No.", key)).rejects.toMatchObject({ code: "CONFLICT" });

  const operator = createClient({ url: api.url, token: "operator" });
  const others = [{ agent: "other" }, { subject: "ana" }, { tenant: "acme" }].map((more) => say("Yes.", "a", more));
  const ids = (await Promise.all([...others, operator.start({ ...START, thread: "t" })])).map((task) => task.id);
  expect(new Set([id, ...ids]).size).toBe(5);
  const found =
    await api.query(`{ a: thread(agent: "agent", name: "t") { id } b: thread(agent: "agent", name: "t", subject: "ana") { id }
    c: thread(agent: "agent", name: "t", tenant: "acme") { id } d: thread(agent: "agent", name: "u") { id } }`);
  expect(found).toEqual({ a: { id }, b: { id: ids[1] }, c: { id: ids[2] }, d: null });
});

describe.each(["server-sent events", "a WebSocket"])("over %s", (transport) => {
  function clientOf(url, token = "admin") {
    const before = Object.getOwnPropertyDescriptor(globalThis, "WebSocket");
    if (transport === "a WebSocket") vi.stubGlobal("WebSocket", WebSocket);
    else delete globalThis.WebSocket;
    onTestFinished(
      () => void (before ? Object.defineProperty(globalThis, "WebSocket", before) : delete globalThis.WebSocket),
    );
    return createClient({ url, token });
  }

  test("follow loses and repeats nothing across cuts, and withdraws what failed while it was away", async () => {
    const { model, next } = await directedModel();
    const api = await launch({ model, tools: shopTools().tools });
    const proxy = await faultyProxy(api.url);
    const openings = [];
    proxy.onRequest = (bytes) => void openings.push(bytes.toString("latin1"));
    const client = clientOf(proxy.url);
    const task = await client.start(START);
    const first = await next();
    first.write("One ");
    const connection = [];
    const { seen, done } = gather(client.follow(task, { onConnection: (connected) => connection.push(connected) }));
    const away = async (work) => {
      proxy.refusing = true;
      proxy.cut();
      await work();
      proxy.refusing = false;
    };

    await expect.poll(() => texts(seen)).toBe("One ");
    await away(() => first.write("two "));
    await expect.poll(() => texts(seen)).toBe("One two ");
    await away(async () => {
      first.cut();
      (await next()).answer(asks("lookup"));
      await api.untilCall(task.id, "SUCCEEDED");
    });
    const last = await next();
    last.write("Three ");
    await expect.poll(() => texts(seen)).toBe("One two <withdrawn>Three ");
    await away(async () => {
      last.end("four.");
      await api.until(task.id, "COMPLETED");
    });
    await done;

    expect(texts(seen)).toBe("One two <withdrawn>Three four.");
    const again = gather(client.follow(task));
    await again.done;
    expect(logged(seen)).toEqual(logged(again.seen));
    expect(logged(seen).map(({ message, call }) => message?.text ?? call.status)).toEqual([
      "Help.",
      "PENDING",
      "RUNNING",
      "SUCCEEDED",
      "Three four.",
    ]);
    expect([seen.at(-1).task.status, connection]).toEqual(["COMPLETED", [false, true, false, true, false, true]]);
    expect(openings.some((bytes) => /upgrade: websocket/i.test(bytes))).toBe(transport === "a WebSocket");
    await expect.poll(() => api.app.core.wholeLog.deltas.listeners).toBe(0);
  });

  test("a new token is another caller at once, and more streams than one socket takes are served", async () => {
    const api = await launch({ model: scripted("Hello."), limits: { subscriptionsPerConnection: 2 } });
    let token = "admin";
    const client = clientOf(api.url, () => token);
    const leaving = new AbortController();
    await client.start({ ...START, goal: "Staff only." });
    const lists = () => gather(client.followTasks({}, { signal: leaving.signal }));
    const before = [lists(), lists(), lists()];
    await expect.poll(() => before.map(({ seen }) => seen.at(-1)?.length)).toEqual([1, 1, 1]);
    token = "user";
    const { id } = await client.start(START);
    const after = lists();
    await expect.poll(() => after.seen.at(-1)?.map((task) => task.id)).toEqual([id]);
    leaving.abort();
    await Promise.all([...before, after].map(({ done }) => done));
  });

  test("a wait on a server that is silent ends with its signal", async () => {
    const proxy = await faultyProxy((await launch({ model: scripted("Hello.") })).url);
    const leaving = new AbortController();
    proxy.onRequest = () => leaving.abort(new Error("Enough.")) ?? false;
    await expect(clientOf(proxy.url).result("a", { signal: leaving.signal })).rejects.toThrow("Enough.");
  });

  test("a stream goes on with a fresh token, and ends when there is none", async () => {
    const model = scripted("Hello.");
    const withToken = (token) => ({ model, auth: { tokens: [...TOKENS, { token, actor: "ana", roles: ["viewer"] }] } });
    const api = await launch(withToken("first"));
    let token = "first";
    const id = await api.start({ conversation: true });
    const { seen, done } = gather(clientOf(api.url, () => token).follow(id));
    await expect.poll(() => texts(seen)).toBe("Hello.");
    token = "next";
    await api.reload(withToken("next"));
    await api.send(id, "Again.");
    await expect.poll(() => texts(seen)).toBe("Hello.Hello.");
    await api.reload({ model });
    await api.send(id, "Secret.");
    await expect(done).rejects.toMatchObject({ code: "UNAUTHENTICATED" });
    expect(JSON.stringify(seen)).not.toContain("Secret.");
  });
});

test("an end user follows only their own calls, also those in a child that they cannot see", async () => {
  const { tools, ran } = shopTools();
  const api = await launch({
    ...{ model: scripted(asks("lookup"), asks(["delegate", { agent: "helper", goal: "Book." }]), "Done."), tools },
    models: { helper: scripted(asks("refund", "book"), "Booked.") },
    agent: { delegates: ["helper"] },
    agents: { helper: { instructions: "Help.", model: "helper", tools: ["refund", "book"] } },
  });
  const [user, admin] = ["user", "admin"].map((token) => createClient({ url: api.url, token }));
  const task = await user.start(START);
  const { seen, done } = gather(user.follow(task));
  await admin.approve(await approvalOf(admin, task));
  const call = await approvalOf(user, task);
  expect((await user.task(task)).pendingApprovals).toMatchObject([
    { id: call.id, tool: "book", actions: ["APPROVE", "DENY"] },
  ]);
  await expect.poll(() => JSON.stringify(seen)).toContain(call.id);
  await user.approve(call);
  await done;
  expect(ran.map(([name]) => name)).toEqual(["lookup", "refund", "book"]);
  expect(JSON.stringify(seen)).not.toMatch(/lookup|refund|staff only|stateBar/);
});

test("a live list gains and loses tasks, and an erasure reaches whoever follows past the end", async () => {
  const api = await launch({ model: scripted("Hello.") });
  const client = createClient({ url: api.url, token: "user" });
  const leaving = new AbortController();
  const { signal } = leaving;
  const list = gather(client.followTasks({ status: ["WAITING"] }, { signal }));
  await expect.poll(() => list.seen).toEqual([[]]);
  await api.start({ conversation: true, subject: "somebody else" });
  const task = await client.start({ ...START, conversation: true });
  await expect.poll(() => list.seen.at(-1)).toMatchObject([{ id: task.id, reply: "Hello." }]);
  const followed = gather(client.follow(task, { signal, pastEnd: true }));
  await client.cancel(task);
  await expect.poll(() => list.seen.at(-1)).toEqual([]);
  await api.query('mutation { eraseSubject(subject: "customer-1") { id } }');
  await expect.poll(() => followed.seen.at(-1)?.task).toMatchObject({ erased: true, goal: null, reply: null });
  leaving.abort();
  await Promise.all([list.done, followed.done]);
});

test("a follower who leaves while the past is being told leaves no listener", async () => {
  const api = await launch({ model: scripted("Hello.") });
  const id = await api.start({ conversation: true });
  await api.until(id, "INPUT");
  const { feed, progress } = api.app.core;
  const [idle, leaving] = [feed.listeners, new AbortController()];
  const updates = progress.follow(id, -1, leaving.signal);
  await updates.next();
  await api.send(id, "More.");
  await api.until(id, "INPUT");
  leaving.abort();
  await updates.return();
  await expect.poll(() => feed.listeners).toBe(idle);
});
