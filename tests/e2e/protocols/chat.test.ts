import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses, validateUIMessages } from "ai";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { directedModel } from "../../support/directed-model.ts";
import { bearer, shopTools, tappedFetch, withHelper } from "../../support/protocols.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

/** `Chat` is what `useChat` holds and renders. */
const chatAt = (url, token = "admin", { fetch, headers, ...more } = {}) =>
  new Chat({
    id: "chat-1",
    transport: new DefaultChatTransport({ api: `${url}/chat/agent`, headers: bearer(token, headers), fetch }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    ...more,
  });

const historyAt = async (url, token = "admin") =>
  (await fetch(`${url}/chat/agent/chat-1`, { headers: bearer(token) })).json();

const transcript = (messages) =>
  messages.map(({ parts }) =>
    parts
      .filter(({ type }) => type !== "step-start")
      .map((part) => part.text ?? part.filename ?? `${part.type} ${part.state}`),
  );

async function decide(chat, approved, reason = undefined) {
  const { approval } = chat.lastMessage.parts.findLast(({ state }) => state === "approval-requested");
  await chat.addToolApprovalResponse({ id: approval.id, approved, reason });
  await expect.poll(() => [chat.status, chat.lastMessage.parts.at(-1).state]).toEqual(["ready", "done"]);
}

test("a chat has text, an attachment, tool calls, approvals and questions, and a history", async () => {
  const { tools, ran } = shopTools();
  const model = scripted(
    asks("lookup", "refund"),
    "Refunded.",
    asks("refund"),
    asks(["ask_person", { question: "Why not?" }]),
    "I see.",
  );
  const api = await launch({ model, tools, agent: { tools: ["lookup", "refund", "ask_person"] } });
  const chat = chatAt(api.url, "admin", { headers: { "Perdure-Subject": "ana" } });
  const file = {
    type: "file",
    filename: "bill.txt",
    mediaType: "text/plain",
    url: `data:text/plain;base64,${btoa("The total is 40.")}`,
  };

  await chat.sendMessage({ text: "Refund this.", files: [file] });
  expect(JSON.stringify(model.requests[0])).toContain("The total is 40.");
  expect(chat.lastMessage.metadata).toMatchObject({ status: "WAITING", waitingFor: ["APPROVAL"] });
  await decide(chat, true);
  await chat.sendMessage({ text: "Again." });
  await decide(chat, false, "Once is enough.");
  expect(toolResults(model.requests.at(-1)).at(-1)).toContain("Once is enough.");
  await chat.sendMessage({ text: "It was paid." });

  const told = [
    ["bill.txt", "Refund this."],
    ["tool-lookup output-available", "tool-refund output-available", "Refunded."],
    ["Again."],
    ["tool-refund output-denied", "Why not?"],
    ["It was paid."],
    ["I see."],
  ];
  expect([transcript(chat.messages), ran.length]).toEqual([told, 2]);
  expect((await api.task(chat.lastMessage.metadata.taskId)).subject).toBe("ana");
  const history = await fetch(`${api.url}/chat/agent/chat-1`, {
    headers: bearer("admin", { "Perdure-Subject": "ana" }),
  });
  expect(transcript(await validateUIMessages({ messages: await history.json() }))).toEqual(told);
  expect(await historyAt(api.url)).toEqual([]);
});

test("a page that is loaded in mid-reply resumes it, and a failed attempt's text is marked and then gone", async () => {
  const { model, next, requests } = await directedModel();
  const api = await launch({ model });
  const chat = chatAt(api.url);
  await chat.resumeStream();
  expect([chat.status, chat.messages]).toEqual(["ready", []]);
  const sending = chat.sendMessage({ text: "Count." });
  const first = await next();
  first.write("Wrong");
  await expect.poll(() => transcript(chat.messages)[1]).toEqual(["Wrong"]);
  first.cut();
  const second = await next();
  second.write("One ");
  await expect.poll(() => transcript(chat.messages)[1]).toEqual(["Wrong [withdrawn]", "One "]);
  expect(chat.lastMessage.parts[1].providerMetadata).toEqual({ perdure: { withdrawn: true } });
  await Promise.all([chat.stop(), sending]);

  const reloaded = chatAt(api.url, "admin", { messages: await historyAt(api.url) });
  const resuming = reloaded.resumeStream();
  await expect.poll(() => transcript(reloaded.messages)).toEqual([["Count."], ["One "]]);
  second.end("two.");
  await resuming;
  await chat.resumeStream();
  for (const each of [reloaded, chat]) expect(transcript(each.messages)).toEqual([["Count."], ["One two."]]);
  await chat.regenerate();
  expect([transcript(chat.messages), requests.length]).toEqual([[["Count."], ["One two."]], 2]);
});

test("an end user sees only what is theirs, and an approval outlives a reload", async () => {
  const api = await launch({ model: scripted(asks("lookup"), asks("book"), "Booked."), tools: shopTools().tools });
  const wire = tappedFetch();
  await chatAt(api.url, "user", { fetch: wire.fetch }).sendMessage({ text: "Book." });
  const reloaded = chatAt(api.url, "user", { fetch: wire.fetch, messages: await historyAt(api.url, "user") });
  await reloaded.resumeStream();
  await decide(reloaded, true);
  expect(transcript(reloaded.messages)).toEqual([["Book."], ["tool-book output-available", "Booked."]]);
  expect(wire.text + JSON.stringify(await historyAt(api.url, "user"))).not.toMatch(/lookup|staff only/);
  expect(await historyAt(api.url, "operator")).toEqual([]);
});

test("a message that is refused says why, and does not hold up the next", async () => {
  const api = await launch({
    model: scripted("Hello.", () => Promise.reject(Object.assign(new Error("Bad key."), { status: 401 }))),
  });
  const notices = [];
  const chat = chatAt(api.url, "admin", { onData: ({ data }) => notices.push(data) });
  await chat.sendMessage({ files: [{ type: "file", mediaType: "image/png", url: `${api.url}/healthz` }] });
  expect(chat.error.message).toContain("No other address is fetched.");
  await chat.sendMessage({ text: "Hi." });
  expect([transcript(chat.messages).at(-1), notices]).toEqual([
    ["Hello."],
    [expect.stringContaining("was not delivered")],
  ]);

  await chat.sendMessage({ text: "And now?" });
  expect(chat.error.message).toMatch(/^The task is paused. .*Bad key/);
  await chat.sendMessage({ text: "Edited.", messageId: chat.messages[1].id });
  expect(chat.error.message).toContain("idempotency key");
});

test("blank text before a call is no reply, and an answer that fails verification is withdrawn", async () => {
  const { model, next } = await directedModel();
  const agent = { verify: { checks: { cheap: (answer) => answer.includes("95") || "Too dear." } } };
  const api = await launch({ model, agent, tools: shopTools().tools });
  const chat = chatAt(api.url, "user");
  const sending = chat.sendMessage({ text: "Quote." });
  const first = await next();
  first.write("\n\n");
  await expect.poll(() => api.app.core.wholeLog.deltas.listeners).toBe(1);
  first.answer(asks("lookup"));
  for (const price of ["140", "95"]) (await next()).end(`It is ${price}.`);
  await sending;
  expect(transcript(chat.messages)[1]).toEqual(["It is 140. [withdrawn]", "It is 95."]);
  expect(transcript(await historyAt(api.url, "user"))[1]).toEqual(["It is 95."]);
});

test("what the agent says between two turns comes with the next", async () => {
  const api = await launch({ model: scripted(asks("refund"), "It was denied.", "Goodbye."), tools: shopTools().tools });
  const chat = chatAt(api.url);
  await chat.sendMessage({ text: "Refund." });
  const { taskId } = chat.lastMessage.metadata;
  await api.as("approver").deny((await api.untilCall(taskId, "AWAITING_APPROVAL")).id);
  await api.until(taskId, "INPUT");
  await chat.sendMessage({ text: "Well?" });
  expect(transcript(chat.messages).at(-1)).toEqual(["tool-refund output-denied", "It was denied.", "Goodbye."]);
});

test("a child's approval gets its outcome, and a child that pauses ends the turn", async () => {
  const refused = () => Promise.reject(Object.assign(new Error("Bad key."), { status: 401 }));
  const api = await launch(withHelper(scripted(asks("book"), refused)));
  const chat = chatAt(api.url, "user");
  await chat.sendMessage({ text: "Book." });
  await chat.addToolApprovalResponse({ id: chat.lastMessage.parts.at(-1).approval.id, approved: true });
  await expect
    .poll(() => chat.error?.message)
    .toBe("The task waits for another, which is paused or has spent its budget.");
  expect(transcript(chat.messages)[1]).toEqual(["tool-book output-available"]);
});
