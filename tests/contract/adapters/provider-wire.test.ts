import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { embedAt } from "../../../src/infra/memory/embedder.ts";
import { viaEndpoint } from "../../../src/infra/providers/endpoint.ts";
import { readResponse } from "../../../src/infra/providers/response.ts";
import { chunk, completion, sendJson } from "../../support/scripted-model.ts";

const read = (body) => readResponse(new Response(body), () => {});
const whole = (body) => read(JSON.stringify(body));
const streamed = (chunks) =>
  read(`${chunks.map((each) => `data: ${JSON.stringify(each)}\n\n`).join("")}data: [DONE]\n\n`);

async function serve(answer) {
  const server = createServer((request, response) => request.resume().on("end", () => answer(response)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, apiKey: undefined, headers: {} };
}

const failureAt = (endpoint) =>
  viaEndpoint(endpoint)(
    { model: "scripted", messages: [] },
    { signal: new AbortController().signal, onText() {} },
  ).then(expect.unreachable, (error) => error.failure);

describe("how a reply ends", () => {
  test.each([
    "MALFORMED_FUNCTION_CALL",
    "function_call_filter: MALFORMED_FUNCTION_CALL",
    "insufficient_system_resource",
    "abort",
    "network_error",
    "a word that no provider has used yet",
  ])("%s is a failed attempt, even if a stop follows", async (reason) => {
    const failed = { failure: { kind: "transient", message: expect.stringContaining(reason) } };
    await expect(streamed([chunk({ content: "Half" }, reason), chunk({}, "stop")])).rejects.toMatchObject(failed);
    await expect(whole({ choices: [{ finish_reason: reason }] })).rejects.toMatchObject(failed);
  });

  test("a gateway's stop does not hide the provider's own abort", async () => {
    const choice = { message: { content: "" }, finish_reason: "stop", native_finish_reason: "MALFORMED_FUNCTION_CALL" };
    await expect(whole({ choices: [choice] })).rejects.toThrow("MALFORMED_FUNCTION_CALL");
  });

  test.each([
    ["STOP", "stop"],
    ["eos", "stop"],
    ["end_turn", "stop"],
    ["null", "stop"],
    ["MAX_TOKENS", "length"],
    ["model_context_window_exceeded", "length"],
    ["content_filter: RECITATION", "refusal"],
    ["sensitive", "refusal"],
  ])("%s means %s", async (reason, finish) => {
    expect(await streamed([chunk({ content: "Text" }, reason)])).toMatchObject({ finish });
  });
});

describe("errors", () => {
  const said = (message, more = {}) => ({ error: { message, ...more } });
  const TOO_LONG = "This model's maximum context length is 4096 tokens.";

  test.each([
    [400, [said(TOO_LONG)], "overflow", TOO_LONG],
    [400, { object: "error", message: TOO_LONG }, "overflow", TOO_LONG],
    [200, { object: "error", message: TOO_LONG, code: 400 }, "overflow", TOO_LONG],
    [200, [said("Overloaded.", { code: 503 })], "unreachable", "Overloaded."],
    [422, { detail: [{ msg: "Field required" }] }, "refused", "Field required"],
    [403, { errors: [{ message: "No access." }] }, "refused", "No access."],
    [404, { unheard: "of" }, "refused", '{"unheard":"of"}'],
    [500, "<html>Oops", "transient", "<html>Oops"],
    [429, { code: "1113", message: "Insufficient balance or no resource package." }, "refused", "Insufficient"],
    [429, said("Top up.", { code: "credit_balance_exhausted" }), "refused", "Top up."],
    [429, said("Check your plan.", { type: "insufficient_quota" }), "refused", "Check"],
    [429, said("Request too large for m on tokens per min: Limit 30000, Requested 37313."), "overflow", "37313"],
    [429, said("Tokens per minute: Limit 6,000, Requested 7,100"), "overflow", "7,100"],
    [400, said("Your request exceeded model token limit: 262144"), "overflow", "262144"],
    [429, said("Limit 6000, Used 5000, Requested 2000. See /settings/billing"), "unreachable", "Used"],
    [429, [said("You exceeded your current quota, check your plan and billing details.")], "unreachable", "quota"],
    [429, { message: "Too many tokens, please wait." }, "unreachable", "wait"],
  ])("HTTP %i with %j is judged %s, and its words are kept", async (status, body, kind, words) => {
    const endpoint = await serve((response) => sendJson(response, body, status));
    expect(await failureAt(endpoint)).toMatchObject({ kind, message: expect.stringContaining(words) });
  });

  const endless = (status, text) => (response) => {
    const block = text.repeat(65_536 / text.length);
    const blocks = function* () {
      for (;;) yield block;
    };
    pipeline(Readable.from(blocks()), response.writeHead(status)).catch(() => {});
  };

  test.each([
    [500, "x", "HTTP 500: xxx"],
    [200, "x", "more than 8388608 characters"],
    [200, "data: x\n", "more than 8388608 characters"],
  ])("a model's endless body with HTTP %i, of %j, is cut at a limit", async (status, text, words) => {
    const failure = await failureAt(await serve(endless(status, text)));
    expect(failure).toMatchObject({ kind: "transient", message: expect.stringContaining(words) });
  });

  test.each([
    [500, { status: 500 }],
    [200, { message: "Its answer is longer than 16777216 bytes." }],
  ])("an embedder's endless body with HTTP %i is cut at a limit", async (status, error) => {
    const embed = embedAt(await serve(endless(status, "x")), "scripted", undefined);
    await expect(embed(["a"], new AbortController().signal)).rejects.toMatchObject(error);
  });

  test("an embedder's answer of too many values is not parsed", async () => {
    const embed = embedAt(
      await serve((response) => response.end(`[${"{},".repeat(1_000_000)}{}]`)),
      "scripted",
      undefined,
    );
    await expect(embed(["a"], new AbortController().signal)).rejects.toThrow("more than 1000000 values");
  });
});

describe("streamed calls that all have index 0 and no id", () => {
  const piece = (name, args) => chunk({ tool_calls: [{ index: 0, function: { name, arguments: args } }] });
  const [ONE, TWO] = ['{"order":"1"}', '{"order":"2"}'];

  test.each([
    ["come whole", [piece("a", ONE), piece("a", TWO)], [`a${ONE}`, `a${TWO}`]],
    ["come in pieces", [piece("a", ""), piece("", ONE), piece("a", ""), piece("", TWO)], [`a${ONE}`, `a${TWO}`]],
    ["have no arguments", [piece("a", ""), piece("b", "")], ["a", "b"]],
    ["repeat the name", [piece("a", '{"n":"\\"}","o":'), piece("a", "{}}"), piece("a", "")], ['a{"n":"\\"}","o":{}}']],
    ["are one call with bad arguments", [piece("a", ONE), piece("", TWO)], [`a${ONE}${TWO}`]],
  ])("are told apart when they %s", async (_name, chunks, calls) => {
    expect((await streamed(chunks)).reply.calls.map((call) => call.name + call.arguments)).toEqual(calls);
  });
});

describe("reasoning", () => {
  test.each(['Hmm.</think>{"ok":true}', '<think>Hmm.</think>\n{"ok":true}'])("is taken out of %j", async (text) => {
    expect((await whole(completion(text))).reply).toMatchObject({ text: '{"ok":true}', thinking: "Hmm." });
  });

  test.each([
    "End it with `</think>`.",
    "Use <think> and </think>.",
    "The tag </think> ends it.",
    "It ends at </think>.",
    '{"a":"x</think>y"}',
    "```\n</think>\n```",
  ])("is not seen in %j, which only mentions the tag", async (text) => {
    expect((await whole(completion(text))).reply).toEqual({ text, calls: [] });
  });

  const detail = (fields) => chunk({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });

  test("fragments are joined into blocks, each closed by its signature", async () => {
    const encrypted = { type: "reasoning.encrypted", data: "e" };
    const fragments = [{ text: "a", signature: "" }, { text: "b" }, { signature: "1" }, { text: "c" }];
    const { reply } = await streamed([...fragments, { signature: "2" }, encrypted, encrypted].map(detail));
    expect(reply.extra.reasoning_details).toMatchObject([
      { text: "ab", signature: "1" },
      { text: "c", signature: "2" },
      encrypted,
      encrypted,
    ]);
  });

  test("30,000 fragments make one block", async () => {
    const { reply } = await streamed(Array(30_000).fill(detail({ text: "a" })));
    expect(reply.extra.reasoning_details).toEqual([{ type: "reasoning.text", index: 0, text: "a".repeat(30_000) }]);
  });

  test("that is nested absurdly deep is a failed attempt", async () => {
    const deep = JSON.parse(`${"[".repeat(100)}${"]".repeat(100)}`);
    await expect(streamed([chunk({ reasoning_details: deep })])).rejects.toThrow("nested more than 16 deep");
  });
});

describe("usage", () => {
  const usageIn = async (usage) => (await whole({ ...completion("Done."), usage })).usage;

  test.each([
    [{ cost: 0.05, is_byok: true, cost_details: { upstream_inference_cost: 1 } }, 1.05],
    [{ cost: 0.05, cost_details: { upstream_inference_cost: 1 } }, 1.05],
    [{ cost: 0, is_byok: true, cost_details: { upstream_inference_cost: 1 } }, 1],
    [{ cost: 1, is_byok: false, cost_details: { upstream_inference_cost: 1 } }, 1],
    [{ cost: 1, cost_details: { upstream_inference_cost: 1 } }, 1],
    [{ cost: 1e300 }, null],
    [{ cost: -1 }, null],
  ])("of %j costs %s", async (usage, costUsd) => {
    expect(await usageIn(usage)).toMatchObject({ costUsd });
  });

  test.each([{ prompt_tokens: 2 ** 64 - 1 }, { total_tokens: 2 ** 31 }, { completion_tokens: -1 }])(
    "with %j counts as not reported",
    async (absurd) => {
      const usage = await usageIn({ prompt_tokens: 10, completion_tokens: 5, ...absurd });
      expect(usage).toMatchObject({ inputTokens: 0, outputTokens: 0 });
    },
  );

  test("is in whole tokens", async () => {
    expect(await usageIn({ prompt_tokens: 1.5, completion_tokens: 2.5 })).toMatchObject({
      inputTokens: 2,
      outputTokens: 3,
    });
  });
});
