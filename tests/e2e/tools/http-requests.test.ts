import { expect, test } from "vitest";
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
