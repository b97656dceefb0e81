import { expect, test } from "vitest";
import { memoryEndpoint } from "../../support/memory-http.ts";
import { launch } from "../../support/runtime.ts";
import { asks, completion, repliesIn, sendJson } from "../../support/scripted-model.ts";

const tools = {
  look: { effect: "read", run: () => "found" },
  big: { effect: "read", run: () => "word ".repeat(4000) },
};
const refuse = (response, message, status = 400) => sendJson(response, [{ error: { message } }], status);
const turnsIn = ({ messages }) => messages.filter(({ role }) => role === "assistant");

async function loggedRequests(api, id) {
  const events = (await api.events(id)).filter(({ type }) => type === "ModelRequested");
  return Promise.all(events.map(({ revision }) => api.request(id, revision)));
}

test("an aborted reply completes no task, and absurd usage spends no budget", async () => {
  const endpoint = memoryEndpoint((_request, response, count) =>
    sendJson(
      response,
      count === 1
        ? { choices: [{ message: { content: "Half" }, finish_reason: "insufficient_system_resource" }] }
        : { ...completion("Done."), usage: { prompt_tokens: 2 ** 64 - 1, cost: 1e300 } },
    ),
  );
  const api = await launch({ model: endpoint.model });
  const { reply, usage } = await api.until(await api.start(), "COMPLETED");
  expect([reply, usage]).toMatchObject(["Done.", { estimated: true, costUsd: null }]);
  expect(usage.totalTokens).toBeLessThan(1000);
});

test("a request that has grown and is refused in unknown words gets one shorter try", async () => {
  let maxChars = 15_000;
  const endpoint = memoryEndpoint((request, response) => {
    if (repliesIn(request) === 0) return asks("big");
    return JSON.stringify(request).length > maxChars ? refuse(response, "Error 4711.") : "Done.";
  });
  const api = await launch({ model: endpoint.model, tools });
  await api.until(await api.start(), "COMPLETED");
  expect(endpoint.requests).toHaveLength(3);

  maxChars = 0;
  expect((await api.until(await api.start(), "PAUSED")).error).toBe('Model "default": HTTP 400: Error 4711.');
  expect(endpoint.requests).toHaveLength(6);
});

test("the reasoning of a text reply goes back to the model that wrote it", async () => {
  const endpoint = memoryEndpoint(() => ({ role: "assistant", content: "Hello.", reasoning_content: "Hmm." }));
  const api = await launch({ model: endpoint.model, tools });
  const id = await api.start({ conversation: true });
  await api.until(id, "INPUT");
  await api.send(id, "Again.");
  await api.until(id, "INPUT");
  expect(turnsIn(endpoint.requests[1])).toEqual([{ role: "assistant", content: "Hello.", reasoning_content: "Hmm." }]);
});

const signature = (turn) => turn.tool_calls[0].extra_content?.google.thought_signature;

test.each([
  ["gemini-3-pro", "thought_signature", signature, "skip_thought_signature_validator", 0],
  ["an-alias", "thought_signature", signature, "skip_thought_signature_validator", 1],
  ["deepseek", "reasoning_content", (turn) => turn.reasoning_content, " ", 1],
])(
  "the fallback %s gets a placeholder for %s on another model's turns, and the log shows it",
  async (spare, field, valueIn, placeholder, refusals) => {
    const signed = { ...asks("look").tool_calls[0], extra_content: { google: { thought_signature: "own" } } };
    const endpoint = memoryEndpoint((request, response) => {
      if (request.model !== spare) return repliesIn(request) === 0 ? asks("look") : refuse(response, "Gone.", 404);
      if (!turnsIn(request).every(valueIn)) return refuse(response, `A turn is missing its ${field}.`);
      return repliesIn(request) === 1 ? { role: "assistant", tool_calls: [signed], reasoning_content: "own" } : "Done.";
    });
    const api = await launch({
      model: { ...endpoint.model, fallback: "spare" },
      models: { spare: { ...endpoint.model, model: spare } },
      tools,
    });
    const { id } = await api.until(await api.start(), "COMPLETED");
    const sentTo = (model) => endpoint.requests.filter((request) => request.model === model);

    expect(turnsIn(endpoint.requests.at(-1)).map(valueIn)).toEqual([placeholder, "own"]);
    expect(sentTo(spare)).toHaveLength(2 + refusals);
    expect(JSON.stringify(sentTo("scripted"))).not.toContain(field);
    expect(JSON.stringify(endpoint.requests)).not.toContain("$placeholders");
    expect(await loggedRequests(api, id)).toEqual(endpoint.requests);
  },
);
