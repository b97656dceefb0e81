import { generateText, stepCountIs, tool } from "ai";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { z } from "zod";
import { launch } from "../../support/app.ts";
import { asks, completion, repliesIn } from "../../support/scripted-model.ts";
import { forkOf, resultOf, startFlow, withWorkflow } from "../../support/workflows.ts";

const PRICE = { input: 1000, output: 0 };

/** A scripted model that keeps its requests. */
function model(answer, more = {}) {
  const requests = [];
  const complete = async (request) => completion(await answer(request, requests.push(request)));
  return Object.defineProperty({ complete, price: PRICE, ...more }, "requests", { value: requests });
}

async function say(flow, content, name = undefined) {
  const reply = await new OpenAI(flow.openai(name)).chat.completions.create({
    model: "any",
    messages: [{ role: "user", content }],
  });
  return reply.choices[0].message.content;
}

const echo = ({ messages }) => `Heard ${messages.at(-1).content}`;
const fail = (status, message) => Promise.reject(Object.assign(new Error(message), { status }));

test("parallel requests keep to the model's concurrency, and each can be shown as it was sent", async () => {
  let [atOnce, most] = [0, 0];
  const slow = model(
    async (request) => {
      most = Math.max(most, ++atOnce);
      await new Promise((resolve) => setTimeout(resolve, 20));
      return atOnce-- && echo(request);
    },
    { concurrency: 2 },
  );
  const words = ["a", "b", "c", "d", "e"];
  const api = await launch(withWorkflow((flow) => Promise.all(words.map((word) => say(flow, word))), { model: slow }));
  const id = await startFlow(api);
  expect(await api.until(id, "COMPLETED")).toMatchObject({
    result: words.map((word) => `Heard ${word}`),
    reply: null,
    usage: { steps: 5 },
  });
  expect(most).toBeLessThanOrEqual(2);
  const logged = (await api.events(id)).filter(({ type }) => type === "ModelRequested");
  expect(await Promise.all(logged.map(({ revision }) => api.request(id, revision)))).toEqual(slow.requests);
  expect(await api.as("admin").messages(id)).toHaveLength(1);
});

test("a budget and a spend cap each hold the next request, and the task goes on when they allow it", async () => {
  const priced = model(echo);
  const run = async (flow) => [await say(flow, "a"), await say(flow, "b"), await say(flow, "c")];
  const parts = (usd) =>
    withWorkflow(run, { model: priced, workflow: { budget: { usd: 0.05 }, spend: { day: { usd } } } });
  const api = await launch(parts(0.15));
  const id = await startFlow(api);
  expect((await api.until(id, "BUDGET")).stateBar).toContain("budget: usd");
  await api.raise(id, { usd: 10 });
  await api.waitFor(id, async () => expect((await api.task(id)).stateBar).toMatch(/Status: Waiting for budget: .*cap/));
  expect(priced.requests).toHaveLength(2);
  await api.reload(parts(5));
  expect(await resultOf(api, id)).toEqual(["Heard a", "Heard b", "Heard c"]);
});

test("an outage falls back, a bad request reaches the code, and a bad key pauses the task", async () => {
  let hasKey = false;
  const models = {
    down: model(() => fail(503, "Away."), { retries: 0, fallback: "default" }),
    small: model(() => fail(400, "The prompt is too long for the context window.")),
    locked: model((request) => (hasKey ? echo(request) : fail(401, "Bad API key."))),
  };
  const run = async (flow) => [
    await say(flow, "a", "down"),
    await say(flow, "b", "small").catch(({ status, code }) => [status, code]),
    await say(flow, "c", "locked"),
  ];
  const api = await launch(withWorkflow(run, { model: model(echo), models }));
  const id = await startFlow(api);
  expect((await api.until(id, "PAUSED")).error).toContain("Bad API key.");
  hasKey = true;
  await api.resume(id);
  expect(await resultOf(api, id)).toEqual(["Heard a", [400, "context_length_exceeded"], "Heard c"]);
  expect([models.down.requests.length, models.small.requests.length]).toEqual([1, 1]);
});

test("a request that loses a race is cut off and still paid for", async () => {
  const run = (flow) => Promise.race([say(flow, "a"), flow.sleep(50).then(() => "gave up")]);
  const api = await launch(withWorkflow(run, { model: model(() => new Promise(() => {})) }));
  const id = await startFlow(api);
  expect(await resultOf(api, id)).toBe("gave up");
  await api.waitFor(id, async () => expect((await api.task(id)).usage.costUsd).toBeGreaterThan(0));
});

test("two interleaved agents log each message once, and a fork can give them another model", async () => {
  const looping = (request) => (repliesIn(request) < 20 ? asks(["read", { page: repliesIn(request) }]) : "Read.");
  const other = model(looping);
  const agent = async (flow, prompt) => {
    const read = tool({
      inputSchema: z.object({ page: z.int() }),
      execute: (input) => flow.tool("read", { ...input, prompt }),
    });
    return (await generateText({ model: flow.model(), prompt, tools: { read }, stopWhen: stepCountIs(30) })).text;
  };
  const tools = {
    read: {
      effect: "read",
      input: z.looseObject({}),
      run: ({ page, prompt }) => `${prompt}-${page}-${"x".repeat(500)}`,
    },
  };
  const api = await launch(
    withWorkflow((flow) => Promise.all([agent(flow, "one"), agent(flow, "two")]), {
      model: model(looping),
      models: { other },
      tools,
    }),
  );
  const taskId = await startFlow(api);
  expect(await resultOf(api, taskId)).toEqual(["Read.", "Read."]);
  const logged = JSON.stringify((await api.events(taskId)).map(({ content }) => content));
  expect(logged.match(/(one|two)-\d+-x{500}/g)).toHaveLength(40);

  expect(await resultOf(api, await forkOf(api, { taskId, model: "other" }))).toEqual(["Read.", "Read."]);
  expect(other.requests).toHaveLength(42);
});

test("parallel requests pass a budget in dollars by no more than one of them", async () => {
  const priced = model(echo);
  const run = (flow) => Promise.all(Array.from({ length: 30 }, (_, n) => say(flow, `word ${n}`)));
  const api = await launch(withWorkflow(run, { model: priced, workflow: { budget: { usd: 0.45 } } }));
  expect((await api.until(await startFlow(api), "BUDGET")).usage.costUsd).toBeCloseTo(0.5);
});

test("an image in a tool's result reaches the model as an image", async () => {
  const looking = model((request) => (repliesIn(request) === 0 ? asks("scan") : "Seen."));
  const value = [{ type: "image-data", data: "AAAA", mediaType: "image/png" }];
  const scan = tool({
    inputSchema: z.object({}),
    execute: () => null,
    toModelOutput: () => ({ type: "content", value }),
  });
  const run = async (flow) =>
    (await generateText({ model: flow.model(), prompt: "Look.", tools: { scan }, stopWhen: stepCountIs(3) })).text;
  const api = await launch(withWorkflow(run, { model: looking }));
  expect(await resultOf(api, await startFlow(api))).toBe("Seen.");
  expect(looking.requests[1].messages.at(-1).content).toContainEqual({
    type: "image_url",
    image_url: { url: "data:image/png;base64,AAAA" },
  });
});
