import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { memoryEndpoint } from "../../support/memory-http.ts";
import { launch } from "../../support/runtime.ts";
import { sendChunks, sendJson } from "../../support/scripted-model.ts";
import { sharedPath } from "../../support/shared-data.ts";

const folder = sharedPath("data/replies");
const WEATHER = [["weather", { location: "San Francisco" }]];

/** What each recording holds. `tokens` is the provider's total; `back` is a field that must be sent back to it. */
const EXPECTED = {
  "anthropic-compat-tool-call.chunks.jsonl": {
    calls: [["read_file", { path: "a.txt" }]],
    text: /^Reading/,
    estimated: true,
  },
  "deepseek-parallel-tool-calls.json": {
    calls: [
      ["get_player_name", {}],
      ["roll_dice", {}],
    ],
    text: /^Let me get/,
    tokens: 954,
    back: "reasoning_content",
  },
  "deepseek-tool-call.chunks.jsonl": { calls: WEATHER, tokens: 422, back: "reasoning_content" },
  "gemini-tool-call-empty-id.json": { calls: [["get_current_time", {}]], tokens: 109, back: "extra_content" },
  "groq-error-400-tool-use-failed.json": { status: 400, retried: /HTTP 400: Tool call validation failed/ },
  "groq-error-midstream.chunks.jsonl": { retried: /Tool call validation failed.*invalid_param/ },
  "groq-tool-call.chunks.jsonl": { calls: [["weather", {}]], tokens: 225 },
  "huggingface-think-length.json": { tokens: 104, failed: /cut off/ },
  "mistral-reasoning.chunks.jsonl": { text: /^2 \+ 2 = 4$/, tokens: 56 },
  "mistral-tool-call.chunks.jsonl": { calls: WEATHER, tokens: 146 },
  "mistral-tool-call.json": { calls: WEATHER, tokens: 146 },
  "ollama-tool-call.json": {
    calls: [["final_result", { city: "Paris", country: "France" }]],
    tokens: 400,
    back: "reasoning",
  },
  "openai-length.chunks.jsonl": { text: /^\{"$/, tokens: 80, failed: /cut off/ },
  "openai-parallel-tool-calls.chunks.jsonl": {
    calls: [
      ["GetWeatherArgs", { city: "Edinburgh", country: "GB", units: "c" }],
      ["get_stock_price", { ticker: "AAPL", exchange: "NASDAQ" }],
    ],
    tokens: 209,
  },
  "openai-refusal.chunks.jsonl": { text: /^I'm sorry/, tokens: 90, failed: /refused/ },
  "openai-tool-call.chunks.jsonl": { calls: [["get_weather", { city: "New York City" }]], tokens: 60 },
  "openrouter-error-429.json": { status: 429, retried: /HTTP 429: .*rate-limited upstream/ },
  "openrouter-tool-call-no-arguments.json": {
    calls: [["find_education_content", {}]],
    text: /^I'll search/,
    tokens: 616,
  },
  "snowflake-text.chunks.jsonl": { text: /^4$/, tokens: 27 },
  "xai-tool-call.chunks.jsonl": { calls: WEATHER, tokens: 513, back: "reasoning_content" },
};

function replay(file, response, status) {
  const body = readFileSync(join(folder, file), "utf8");
  if (file.endsWith(".json")) return sendJson(response, body, status);
  sendChunks(response, [...body.split("\n").filter(Boolean), ...(file.includes("midstream") ? [] : ["[DONE]"])]);
  response.end();
}

describe.skipIf(!folder)("recorded replies, served over HTTP", () => {
  test("every recording has an expectation", () => {
    expect(
      readdirSync(folder)
        .filter((file) => file !== "SOURCES.md")
        .sort(),
    ).toEqual(Object.keys(EXPECTED));
  });

  test.each(Object.entries(EXPECTED))(
    "%s",
    async (file, { calls = [], text = /^$/, tokens, estimated = false, back, status, retried, failed }) => {
      const endpoint = memoryEndpoint((_request, response, count) =>
        count === 1 ? replay(file, response, status) : "Done.",
      );
      const ran = [];
      const tools = Object.fromEntries(
        calls.map(([name]) => [name, { effect: "read", run: (input) => ran.push([name, input]) }]),
      );
      const api = await launch({ model: { ...endpoint.model, stream: file.endsWith(".jsonl") }, tools });
      const id = await api.start();
      const task = await api.until(id, failed ? "FAILED" : "COMPLETED");
      const answer = (await api.events(id))[3];

      expect(ran).toEqual(calls);
      if (retried)
        return expect(answer).toMatchObject({
          type: "ModelFailed",
          content: { message: expect.stringMatching(retried) },
        });
      expect(answer.content.text).toMatch(text);
      expect((await api.task(id, 3)).usage).toMatchObject({
        estimated,
        totalTokens: tokens ?? expect.toSatisfy((count) => count > 0),
      });
      if (failed) expect(task.error).toMatch(failed);
      if (back) expect(endpoint.requests[1].messages[2][back]).toBeTruthy();
    },
  );
});
