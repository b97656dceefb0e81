import fc from "fast-check";
import { expect, test } from "vitest";
import { asCsv } from "../../../src/api/audit/export/formats.ts";
import { parseExactJson } from "../../../src/domain/core/json.ts";
import { durationText, isoTime, parseDuration } from "../../../src/domain/core/time.ts";
import { parseTime } from "../../../src/domain/core/zone.ts";
import { transcriptSchema } from "../../../src/domain/forks/transcript.ts";
import { decodeHeader } from "../../../src/domain/log/envelope.ts";
import { patternScrub } from "../../../src/domain/redaction/redaction.ts";
import { datesIn } from "../../../src/domain/search/dates.ts";
import { termsOf } from "../../../src/domain/search/terms.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { expandVariables, readScalars } from "../../../src/infra/config-file/variables.ts";
import { readResponse } from "../../../src/infra/providers/response.ts";
import { unwrap, wrap } from "../../../src/runtime/log/codec.ts";
import { fuzz, textOf } from "../../support/fuzz.ts";
import { MemoryKeyring } from "../../support/in-memory.ts";
import { asks, chunk, completion } from "../../support/scripted-model.ts";

/** A valid value with one part of it replaced by any JSON. */
function damaged(valid) {
  const paths = (value, path) => [
    path,
    ...(typeof value === "object" && value
      ? Object.entries(value).flatMap(([key, inner]) => paths(inner, [...path, key]))
      : []),
  ];
  const put = (value, [key, ...rest], part) =>
    key === undefined ? part : Object.assign(structuredClone(value), { [key]: put(value[key], rest, part) });
  return fc
    .tuple(fc.constantFrom(...paths(valid, [])), fc.jsonValue({ maxDepth: 2 }))
    .map(([path, part]) => put(valid, path, part));
}

const ZONES = fc.constantFrom("UTC", "Asia/Shanghai", "America/New_York");

test("a duration or a time is a whole number or refused, and a duration's text reads back", async () => {
  await fuzz([textOf("1", "2.5", "h", "m", " days", "ms")], (text) =>
    expect(parseDuration(text) ?? 0).toSatisfy(Number.isInteger),
  );
  await fuzz([fc.nat()], (ms) => expect(parseDuration(durationText(ms))).toBe(ms));
  await fuzz(
    [textOf("2031-02-28", "2031-02-30", "T", " ", "09:30", "25:61", ":00", "Z", "+08:00"), ZONES],
    (text, zone) => expect(parseTime(text, zone) ?? 0).toSatisfy(Number.isInteger),
  );
});

test("any query gives terms that Postgres takes, and dates that are spans of time", () =>
  fuzz(
    [
      textOf(
        "yesterday",
        "last ",
        "week",
        "in May ",
        "2023",
        " days ago",
        "上周",
        "年",
        "月",
        "日",
        "2023-02-30",
        "0000",
      ),
      ZONES,
    ],
    (text, zone) => {
      expect(termsOf(text).filter((term) => !term || term.includes("\0") || !term.isWellFormed())).toEqual([]);
      for (const [from, until] of datesIn(text, 1_900_000_000_000, zone).spans)
        expect(isoTime(from) && isoTime(until) && from < until).toBe(true);
    },
  ));

test("JSON with long integers loses no digit and no string", () =>
  fuzz([fc.bigInt(), textOf("1234567890123456789", '\\"')], (number, text) => {
    const [read, same] = parseExactJson(`[${number}, ${JSON.stringify(text)}]`);
    expect([String(read), same]).toEqual([String(number), text]);
  }));

const answered = (pieces) => readResponse(new Response(ReadableStream.from(pieces)), () => {});

test("a streamed reply is the same however it is cut, and a damaged one is a reply or a model's error", async () => {
  const streamOf = (...chunks) =>
    Buffer.from([...chunks.map((each) => JSON.stringify(each)), "[DONE]"].map((data) => `data: ${data}\n\n`).join(""));
  const call = chunk(
    { tool_calls: [{ index: 0, id: "a", function: { name: "look", arguments: '{"q":"中"}' } }] },
    "tool_calls",
  );
  const whole = streamOf(chunk({ content: "中文 😀" }), call);
  const expected = await answered([whole]);
  await fuzz([fc.array(fc.nat(whole.length))], async (cuts) => {
    const ends = [0, ...cuts.sort((a, b) => a - b), whole.length];
    expect(await answered(ends.slice(1).map((end, index) => whole.subarray(ends[index], end)))).toEqual(expected);
  });
  await fuzz(
    [
      fc.oneof(
        damaged(call).map(streamOf),
        damaged(completion(asks("look"))).map((body) => Buffer.from(JSON.stringify(body))),
      ),
    ],
    async (bytes) => {
      const outcome = await answered([bytes]).catch((error) => error);
      if (outcome instanceof Error) return expect(outcome.name, outcome.stack).toBe("ModelError");
      const { text, calls } = outcome.reply;
      expect(
        [text, ...calls.flatMap((each) => [each.name, each.arguments])].filter((part) => typeof part !== "string"),
      ).toEqual([]);
    },
  );
});

test("a damaged transcript or config is taken or refused with its path, never a crash", async () => {
  const messages = [
    { role: "user", content: [{ type: "text", text: "Hello" }] },
    asks("look"),
    { role: "tool", tool_call_id: "call_0", content: "Seen" },
  ];
  await fuzz([damaged({ messages, subject: "a", tools: [{ function: { name: "look" } }] })], (value) =>
    expect(() => transcriptSchema.safeParse(value)).not.toThrow(),
  );
  const config = {
    models: { default: { script: ["Done."], price: { input: 1, output: 1 } } },
    tools: {
      look: {
        description: "Look",
        input: { type: "object", properties: { id: { type: "string" } }, required: ["id"] },
        http: { method: "GET", url: "http://127.0.0.1/{id}" },
      },
    },
    agents: { agent: { instructions: "Go.", tools: ["look"], budget: { steps: 1 }, memory: true } },
    triggers: {
      daily: { agent: "agent", goal: "Go.", cron: "0 9 * * *", timeZone: "UTC", activeHours: "09:00-17:00" },
    },
  };
  const outcomeOf = async (value) => resolveConfig(readScalars(expandVariables(value, {}).config), "It", {}) && "taken";
  expect(await outcomeOf(config)).toBe("taken");
  await fuzz([damaged(config)], async (value) =>
    expect(await outcomeOf(value).catch((error) => error.message)).toMatch(/^(taken|It is not a valid config)/),
  );
});

test("a variable's value is never read as config", () =>
  fuzz([textOf("$", "{", "}", "NAME", ":-", "$&")], (value) =>
    expect(expandVariables({ key: "<\u0024{NAME}>" }, { NAME: value }).config).toEqual({ key: `<${value}>` }),
  ));

test("redaction finds a card wherever it stands apart, and a CSV cell is never a formula", async () => {
  const scrub = patternScrub(["cards"], {});
  await fuzz([textOf("no.", "order ", "x"), textOf("12/31", "x")], (before, after) =>
    expect(scrub(`${before}; 4111 1111 1111 1111; ${after}`)).not.toContain("1111 1111"),
  );
  await fuzz([textOf("=", "+", "@", "\t", "SUM(A1)")], async (cell) => {
    const lines = [];
    for await (const text of asCsv({ columns: ["cell"], pages: [[{ cell }]] })) lines.push(text);
    expect(lines[1]).toMatch(/^"(?!\s*[=+@-])([^"]|"")*"\r\n$/);
  });
});

test("a change to any byte of a stored event is noticed", () => {
  const fields = {
    type: "Said",
    version: 1,
    data: {},
    at: 0,
    actor: { id: "a" },
    causationId: null,
    correlationId: null,
  };
  const { bytes } = wrap(
    new MemoryKeyring().deployment,
    "perdure.task-a",
    null,
    fields,
    { kind: "json", payload: Buffer.from('"text"') },
    null,
  );
  return fuzz([fc.constantFrom("header", "content"), fc.nat(), fc.integer({ min: 1, max: 255 })], (part, at, bits) => {
    const stored = { ...bytes, stream: "perdure.task-a", revision: 0, [part]: Buffer.from(bytes[part]) };
    stored[part][at % stored[part].length] ^= bits;
    expect(() => unwrap(decodeHeader(stored), stored, null)).toThrow("The log is damaged");
  });
});
