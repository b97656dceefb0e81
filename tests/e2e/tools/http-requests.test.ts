import { expect, test } from "vitest";
import { scrubJson } from "../../../src/domain/redaction/redaction.ts";
import { scrubber, secretHeaders, secretsAmong } from "../../../src/infra/core/secrets.ts";
import { launch, runTurns } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { asks, scripted, sendJson } from "../../support/scripted-model.ts";

const input = { type: "object" };

test("a retry that is told 409 asks again under the same key, past its retries, until the first attempt has landed", async () => {
  const answers = [504, 409, 429, 200];
  const shop = await backend((_request, response) => void sendJson(response, '"charged"', answers.shift()));
  const tools = { charge: { http: { url: shop.url }, effect: "idempotent", retries: 1 } };
  const { id, results } = await runTurns([asks("charge")], { tools });
  expect(results).toEqual(["charged"]);
  expect(shop.requests.map(({ headers }) => headers["idempotency-key"])).toEqual(times(4, () => `${id}.1.0`));
});

test("an irreversible call that a person retries, and that is told 409, is in doubt again", async () => {
  const answers = [504, 409];
  const shop = await backend((_request, response) => void sendJson(response, "Busy.", answers.shift()));
  const api = await launch({
    model: scripted(asks("charge"), "Done."),
    tools: { charge: { http: { url: shop.url } } },
  });
  const id = await api.start();
  await api.resolve((await api.untilCall(id, "IN_DOUBT")).id, "RETRY");
  expect(await api.untilCall(id, "IN_DOUBT")).toMatchObject({ attempts: 2 });
});

test("a long context reaches an HTTP tool, or the error names the header, which the config can leave empty", async () => {
  const shop = await backend(() => "ok");
  const tools = {
    plain: { http: { url: shop.url }, effect: "read", retries: 0 },
    without: { http: { url: shop.url, headers: { "Perdure-Context": "" } } },
  };
  const api = await launch({ model: scripted(asks("plain"), asks("without"), "Done."), tools });
  const callsWith = async (context) => {
    const id = await api.start({ context });
    await api.until(id, "COMPLETED");
    return api.calls(id);
  };
  const context = { note: "退".repeat(2000), odd: '100% "é" \\u 😀+\r\n\ud800' };
  expect(await callsWith(context)).toMatchObject([{ result: "ok" }, { result: "ok" }]);
  expect(JSON.parse(decodeURIComponent(shop.requests[0].headers["perdure-context"]))).toEqual(context);
  expect(await callsWith({ note: "退".repeat(3000) })).toMatchObject([
    { status: "FAILED", error: expect.stringContaining("Perdure-Context header has 18") },
    { result: "ok" },
  ]);
});

test("an empty or dotted argument is refused in the path, and sent in the query", async () => {
  const shop = await backend(({ url }) => url);
  const tools = { find: { input, http: { method: "GET", url: `${shop.url}/{kind}/find?q={q}` } } };
  const calls = [{ q: "" }, { q: "." }, { q: ".." }, {}, { kind: ".", q: "a" }];
  const { results } = await runTurns([asks(...calls.map((args) => ["find", { kind: "books", ...args }]))], { tools });
  expect(results).toEqual([
    "/books/find?q=",
    "/books/find?q=.",
    "/books/find?q=..",
    expect.stringContaining("q is needed"),
    expect.stringContaining("kind is part of the address's path"),
  ]);
});

test("a result keeps the value of a header that is no secret, and loses one that is, also behind an escape", async () => {
  const body = '{"due":"2026-03-01","by":"shakespeare","saw":"open\\u0073esame"}';
  const shop = await backend((_request, response) => void sendJson(response, body));
  const headers = { "Api-Version": "2026-03-01", "X-Door": "opensesame" };
  const tools = { get: { http: { url: `${shop.url}/?author=shakespeare`, headers } } };
  const { results } = await runTurns([asks("get")], { tools });
  expect(results).toEqual(['{"due":"2026-03-01","by":"shakespeare","saw":"[secret]"}']);
});

test("a header is a secret unless its name or its value shows otherwise", () => {
  const open = {
    "anthropic-version": "2023-06-01",
    "OpenAI-Beta": "assistants=v2",
    "HTTP-Referer": "https://shop.example",
    "X-Title": "Refund desk",
    "X-Region": "eu-west-1",
    "X-Tenant-Id": "3f2b8c1e-7a4d-4c1b-9e55-0d6f1a2b3c4d",
    "X-Release": "2026-03-01",
  };
  const secret = {
    Authorization: "Bearer abcdefgh",
    "X-Key-Version": "2026-03-01",
    "X-Session-Id": "abcdefgh",
    "X-Shop-Door": "correct-horse-battery",
    "X-Client-Id": "9f8a7b6c5d4e3f2a1b0c",
    "X-Account": "3f2b8c1e-7a4d-4c1b-9e55-0d6f1a2b3c4e",
    "X-User": "ana:hunter22",
    "X-Origin": "https://shop.example/?sig=abc",
  };
  expect(secretHeaders({ ...open, ...secret })).toEqual(Object.values(secret));
  const variables = { keyword: "a", GIT_AUTHOR_NAME: "b", AUTHOR_TOKEN: "c", apikey: "d", Authorization: "e" };
  expect(secretsAmong(Object.entries(variables))).toEqual(["c", "d", "e"]);
});

test("a secret that holds another is hidden whole, and a value without any is not copied", () => {
  const scrub = scrubber(["abc.defg", "abc.defg(hij)"]);
  const clean = { rows: [{ name: "abcXdefg" }] };
  const scrubbed = scrubJson({ clean, text: "abc.defg(hij) abc.defg" }, scrub);
  expect(scrubbed.text).toBe("[secret] [secret]");
  expect(scrubbed.clean).toBe(clean);
});
