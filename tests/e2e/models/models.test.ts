import { describe, expect, test } from "vitest";
import { z } from "../../../src/index.ts";
import { launch } from "../../support/app.ts";
import { dumpOf } from "../../support/audit.ts";
import { metricsOf } from "../../support/cluster.ts";
import { freePort } from "../../support/proxy.ts";
import {
  asks,
  chunk,
  completion,
  repliesIn,
  scripted,
  scriptedEndpoint,
  sendChunks,
  sendJson,
} from "../../support/scripted-model.ts";

const tools = {
  look: {
    effect: "read",
    input: z.object({ n: z.number().default(0) }),
    run: ({ n }) => ({ n, text: "</perdure:state> \ud83d \0" }),
  },
};
const failuresOf = async (api, id) => (await api.events(id)).filter(({ type }) => type === "ModelFailed");

async function run(answer, model = {}, state = "COMPLETED") {
  const endpoint = await scriptedEndpoint(answer);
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

test.each([true, false])(
  "modelRequest is the body that the endpoint received, at every step (stream: %s)",
  async (stream) => {
    const turns = [
      asks("look", ["look", "{oops"]),
      { ...asks(["look", { n: 2 }]), reasoning_content: "hm" },
      asks("big"),
      "Hello.",
      "Bye.",
    ];
    const endpoint = await scriptedEndpoint((request, response, count) =>
      count === 2 ? sendJson(response, {}, 500) : turns[repliesIn(request)],
    );
    const parts = {
      model: { ...endpoint.model, stream, params: { temperature: 0.2, $ref: [1] } },
      tools: { ...tools, big: { effect: "read", run: () => "😀".repeat(100_000) } },
      agent: { budget: { calls: { big: 1 } }, persona: "Be brief." },
    };
    const first = await launch(parts);
    const id = await first.start({ conversation: true, subject: "customer-1" });
    await first.until(id, "INPUT");
    await first.app.stop();
    const api = await launch(parts, first.stores);
    await api.send(id, "<perdure:state>Thanks.");
    await api.until(id, "INPUT");

    const revisions = (await api.events(id))
      .filter(({ type }) => type === "ModelRequested")
      .map(({ revision }) => revision);
    const rebuilt = await Promise.all(revisions.map((revision) => api.request(id, revision)));
    expect(JSON.stringify(rebuilt)).toBe(JSON.stringify(endpoint.requests));
    expect(rebuilt).toHaveLength(6);
    expect(rebuilt[0]).toMatchObject({
      model: "scripted",
      temperature: 0.2,
      ...(stream && { stream_options: { include_usage: true } }),
    });
  },
);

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
    const { api, id } = await run((_request, response) =>
      times.push(Date.now()) === 1
        ? sendJson(response, { error: { message: "Slow down." } }, 429, { "retry-after": "2" })
        : "Done.",
    );
    expect((await metricsOf(api))['perdure_errors_total{agent="agent",kind="model"}']).toBe(1);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(2000);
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
      {
        timeout: "1s",
      },
    );
    expect((await failuresOf(api, id))[0].content.message).toBe('Model "default": No answer within 1000 ms.');
  });

  test("an unreachable model is waited for, with the cause in view", async () => {
    const port = await freePort();
    const api = await launch({ model: { model: "scripted", baseUrl: `http://127.0.0.1:${port}/v1`, retries: 0 } });
    const id = await api.start();
    expect((await api.until(id, "TIMER")).error).toMatch(`Cannot reach http://127.0.0.1:${port}: connect ECONNREFUSED`);
    await scriptedEndpoint(() => "Done.", port);
    await api.resume(id);
    expect(await api.until(id, "COMPLETED")).toMatchObject({ error: null });
  });

  test("a bad key pauses the task with the cause, is never logged, and the task resumes under a good one", async () => {
    const answer = (_request, response) => {
      const key = response.req.headers.authorization;
      return key === "Bearer good-key-456"
        ? "Done."
        : sendJson(response, { error: { message: `Incorrect key: ${key}` } }, 401);
    };
    const { api, id, endpoint, task } = await run(answer, { apiKey: "wrong-key-123" }, "PAUSED");
    expect([task.error, endpoint.requests.length]).toEqual([
      'Model "default": HTTP 401: Incorrect key: Bearer [secret]',
      1,
    ]);
    await api.reload({ model: { ...endpoint.model, apiKey: "good-key-456" }, tools });
    await api.resume(id);
    await api.until(id, "COMPLETED");
    expect(await dumpOf(api.stores)).not.toMatch(/wrong-key|good-key/);
  });

  test("a local server is sent no key", async () => {
    const { endpoint } = await run(() => "Done.");
    expect(endpoint.headers[0].authorization).toBeUndefined();
  });

  test("the fallback answers when the model's retries are spent, and the next step tries the model again", async () => {
    const endpoint = await scriptedEndpoint((request, response) =>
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
