import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { lookingModel, outsider } from "../../support/gateway.ts";
import { asks, completion } from "../../support/scripted-model.ts";

const user = (content) => ({ role: "user", content });
const result = (content, id = "call_0") => ({ role: "tool", tool_call_id: id, content });
const inRun = (api) => outsider(api, { headers: { "Perdure-Run": "shared" } });
const answering = (answer) => launch({ model: { complete: async (request) => completion(await answer(request)) } });
const saidIn = async (api, id) => (await api.messages(id)).map(({ text }) => text);

const cleared = (messages) =>
  messages.map((each, index) =>
    each.role === "tool" && index < messages.length - 1 ? { ...each, content: "[cleared]" } : each,
  );

test.each([
  ["clears old results", cleared],
  ["adds a reminder to each request", (messages) => [...messages, user("Keep going.")]],
])("an agent that %s has one task, and each call once", async (_what, alter) => {
  const api = await launch({ model: (await lookingModel()).model });
  const { tasks } = await outsider(api).loop("Read 25 pages.", alter);
  expect(tasks).toHaveLength(1);
  expect((await api.calls(tasks[0])).map((call) => call.result)).toEqual(
    Array.from({ length: 25 }, (_, n) => `Page ${n} is about walruses.`),
  );
});

test("two conversations in one run get their own results, though their calls have one id", async () => {
  const api = await answering(({ messages }) =>
    messages.length === 1 ? asks(["lookup", { who: messages[0].content }]) : "Done.",
  );
  const { ask } = inRun(api);
  const [ana, bo] = [await ask([user("ana")]), await ask([user("bo")])];
  await ask([user("ana"), ana.message, result("about ana")]);
  await ask([user("bo"), bo.message, result("about bo")]);
  expect((await api.calls(ana.task)).map((call) => [call.arguments.who, call.result])).toEqual([
    ["ana", "about ana"],
    ["bo", "about bo"],
  ]);
});

test("a reply that repeats hides neither a call nor a message that came before it", async () => {
  const api = await answering(() => "OK");
  const { ask } = inRun(api);
  const { task, message } = await ask([user("first")]);
  await ask([user("Drop it."), asks("drop"), result("dropped"), message, user("next")]);
  for (const text of ["next", "next", "end"]) await ask([user("next"), message, user(text)]);
  expect(await api.calls(task)).toMatchObject([{ tool: "drop", result: "dropped" }]);
  expect((await saidIn(api, task)).filter((text) => text !== "OK")).toEqual([
    "first",
    "Drop it.",
    "next",
    "next",
    "next",
    "end",
  ]);
});

test("the retries of a first request are one task, with its history recorded once", async () => {
  let failures = 2;
  const api = await answering(() =>
    failures-- > 0 ? Promise.reject(Object.assign(new Error("Away."), { status: 503 })) : "Done.",
  );
  const messages = [user("Refund it."), asks("refund"), result("Refunded.")];
  const { choices } = await outsider(api).client.chat.completions.create(
    { model: "default", messages },
    { maxRetries: 2 },
  );
  const { tasks, toolCalls } = await api.query("{ tasks { totalCount } toolCalls { totalCount } }");
  expect([choices[0].message.content, tasks.totalCount, toolCalls.totalCount]).toEqual(["Done.", 1, 1]);
});

test("a result of no call is kept as a message, and redaction takes a tool's name but spares a file's bytes", async () => {
  const requests = [];
  const complete = (request) => requests.push(request) && completion("Done.");
  const api = await launch({ model: { complete }, audit: { redact: { patterns: ["cards", "phones"] } } });
  const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA/+12345678/AAA" } };
  const { task } = await outsider(api).ask([
    user([image]),
    asks("4111111111111111"),
    result("Stray.", "other"),
    result("Paid."),
  ]);
  expect(requests[0].messages[0].content).toEqual([image]);
  expect(await saidIn(api, task)).toContain("Stray.");
  expect(await api.calls(task)).toMatchObject([{ tool: "[card]", result: "Paid." }]);
  expect(JSON.stringify(await api.events(task))).not.toContain("4111");
});
