import { describe, expect, test } from "vitest";
import { z } from "../../../src/index.ts";
import { memoryEndpoint } from "../../support/memory-http.ts";
import { launch } from "../../support/runtime.ts";
import { asks, chunk, completion, repliesIn, scripted, sendChunks, sendJson } from "../../support/scripted-model.ts";

const tools = {
  look: {
    effect: "read",
    input: z.object({ n: z.number().default(0) }),
    run: ({ n }) => ({ n, text: "</perdure:state> \ud83d \0" }),
  },
};
const failuresOf = async (api, id) => (await api.events(id)).filter(({ type }) => type === "ModelFailed");

async function run(answer, model = {}, state = "COMPLETED") {
  const endpoint = memoryEndpoint(answer);
  const api = await launch({ model: { ...endpoint.model, ...model }, tools });
  const id = await api.start();
  return { api, id, endpoint, task: await api.until(id, state) };
}

/** Sends these chunks as the first reply, and "Done." as any other. */
const firstStreams = (chunks) => (_request, response, count) => {
  if (count > 1) return "Done.";
  sendChunks(response, chunks);
  response.end();
};

const call = (fields, name = "look", args = "{}") =>
  chunk({ tool_calls: [{ ...fields, function: { name, arguments: args } }] });

test("a complete function that edits its request changes neither the next request nor what is shown", async () => {
  const model = scripted(asks("look"), asks("look"), "Done.");
  const received = [];
  const complete = (request) => {
    received.push(structuredClone(request));
    const answer = model.complete(request);
    for (const message of request.messages) message.content += "!";
    request.tools[0].function.name = "edited";
    return answer;
  };
  const api = await launch({ model: { complete }, tools });
  const { id } = await api.until(await api.start(), "COMPLETED");
  const { revision } = (await api.events(id)).findLast(({ type }) => type === "ModelRequested");
  expect(await api.request(id, revision)).toEqual(received.at(-1));
  expect(JSON.stringify(received)).not.toMatch(/!"|edited/);
});

describe("providers' habits", () => {
  test("reasoning_content goes back on a turn with calls", async () => {
    const { task } = await run((request, response) => {
      if (repliesIn(request) === 0) return { ...asks("look"), reasoning_content: "Let me look." };
      return request.messages[2].reasoning_content === "Let me look." ? "Done." : sendJson(response, {}, 400);
    });
    expect(task.reply).toBe("Done.");
  });

  test("repeated call ids are distinct calls, and are unique on the wire", async () => {
    const twice = (n) => ({
      tool_calls: asks(["look", { n }], ["look", { n: n + 1 }]).tool_calls.map((each) => ({ ...each, id: "exec:2" })),
    });
    const { api, id } = await run((request) => [twice(1), twice(3), "Done."][repliesIn(request)]);
    expect((await api.calls(id)).map(({ result }) => result.n)).toEqual([1, 2, 3, 4]);
  });

  test.each([
    ["have no finish_reason", [call({ index: 0, id: "a" }), "[DONE]"], 1],
    ["finish with stop and no [DONE]", [call({ index: 0, id: "a" }, "look", ""), chunk({}, "stop")], 1],
    ["have no index", [call({ id: "" }), call({ id: "" }), "[DONE]"], 2],
    ["all have index 0", [call({ index: 0, id: "a" }), call({ index: 0, id: "b" }), "[DONE]"], 2],
    [
      "repeat their name in each piece",
      [call({ index: 0, id: "a" }, "look", '{"n"'), call({ index: 0 }, "look", ":1}"), "[DONE]"],
      1,
    ],
  ])("streamed calls that %s are run", async (_name, chunks, count) => {
    const { api, id } = await run(firstStreams(chunks));
    expect((await api.calls(id)).map(({ status }) => status)).toEqual(Array(count).fill("SUCCEEDED"));
  });

  test("a call cut off in its arguments is not run", async () => {
    const { api, id } = await run(
      firstStreams([call({ index: 0, id: "a" }, "look", '{"n": 1'), chunk({}, "length"), "[DONE]"]),
    );
    expect(await api.calls(id)).toMatchObject([{ status: "FAILED", attempts: 0 }]);
  });

  test("a stream that ends early is a failed attempt, not a turn", async () => {
    const { api, id, task } = await run(firstStreams([chunk({ content: "Half an ans" }), call({ index: 0, id: "a" })]));
    expect([task.reply, await api.calls(id)]).toEqual(["Done.", []]);
    expect(await failuresOf(api, id)).toMatchObject([
      { data: { kind: "transient" }, content: { message: expect.stringContaining("ended before") } },
    ]);
  });

  test.each([[[]], [[{ choices: [], usage: { prompt_tokens: 0, completion_tokens: 0 } }]]])(
    "usage of %j is estimated",
    async (usage) => {
      const { task } = await run(firstStreams([chunk({ content: "Done." }, "stop"), ...usage, "[DONE]"]), {
        price: { input: 1, output: 1 },
      });
      expect(task.usage).toMatchObject({ estimated: true, costUsd: task.usage.totalTokens / 1e6 });
      expect(task.usage.inputTokens).toBeGreaterThan(100);
    },
  );

  test("cached tokens have their own price, and a provider's own cost wins", async () => {
    const usage = { prompt_tokens: 1000, completion_tokens: 100, prompt_tokens_details: { cached_tokens: 800 } };
    const answer = (_request, response, count) =>
      sendJson(
        response,
        count === 1
          ? { ...completion(asks("look")), usage }
          : { ...completion("Done."), usage: { ...usage, cost: 0.5 } },
      );
    const { task } = await run(answer, { price: { input: 10, cachedInput: 1, output: 100 } });
    expect(task.usage.costUsd).toBeCloseTo(0.5128, 9);
  });
});

describe("failures", () => {
  test("a retry waits for Retry-After, holding no worker, and each attempt is logged", async () => {
    const times = [];
    const endpoint = memoryEndpoint((_request, response) =>
      times.push(api.clock.now()) === 1
        ? sendJson(response, { error: { message: "Slow down." } }, 429, { "retry-after": "60" })
        : "Done.",
    );
    const api = await launch({ model: endpoint.model });
    const { id } = await api.until(await api.start(), "COMPLETED");
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(60_000);
    expect((await api.eventTypes(id)).slice(2, 7)).toEqual([
      "ModelRequested",
      "ModelFailed",
      "TaskReleased",
      "TaskClaimed",
      "ModelRequested",
    ]);
  });

  test("a model that goes silent in mid-stream times out, and is asked again", async () => {
    const { api, id } = await run(
      (_request, response, count) => (count === 1 ? sendChunks(response, [chunk({ content: "…" })]) : "Done."),
      { timeout: "1m" },
    );
    expect((await failuresOf(api, id))[0].content.message).toBe('Model "default": No answer within 60000 ms.');
  });

  test("the fallback answers when the model's retries are spent, and the next step tries the model again", async () => {
    const endpoint = memoryEndpoint((request, response) =>
      request.model === "spare"
        ? asks("look")
        : repliesIn(request) === 0
          ? sendJson(response, "<html>Oops", 500)
          : "Done.",
    );
    const api = await launch({
      model: { ...endpoint.model, retries: 1, fallback: "spare" },
      models: { spare: { ...endpoint.model, model: "spare" } },
      tools,
    });
    await api.until(await api.start(), "COMPLETED");
    expect(endpoint.requests.map(({ model }) => model)).toEqual(["scripted", "scripted", "spare", "scripted"]);
  });

  test("an endpoint that answers with something else pauses the task, and says what came", async () => {
    const { task } = await run((_request, response) => void response.end("<html>Welcome"), { retries: 0 }, "PAUSED");
    expect(task.error).toContain('not a completion: "<html>Welcome"');
  });
});
