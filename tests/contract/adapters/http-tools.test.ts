import { expect, test } from "vitest";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { isToolError } from "../../../src/runtime/tools/contract.ts";
import { times } from "../../support/async.ts";
import { backend, redirect } from "../../support/backend.ts";
import { configWith } from "../../support/config.ts";
import { scripted, sendJson } from "../../support/scripted-model.ts";

const input = { type: "object" };
const SECRET = "Bearer s3cret/token+1";

/** Gives a function that calls a tool with this config, and gives its result or `refused`. Any other failure is thrown. */
function deployed(config) {
  const { deployment } = resolveConfig(configWith({ model: scripted(), tools: { tool: config } }), "The config", {});
  const task = { taskId: "task", subject: null, idempotencyKey: "task.1.0", signal: new AbortController().signal };
  return async (args = {}, context = null) => {
    try {
      return await deployment.tools.get("tool").run(args, { ...task, context });
    } catch (error) {
      if (!isToolError(error)) throw error;
      return { refused: error.message };
    }
  };
}

const refused = (text) => ({ refused: expect.stringContaining(text) });

test("a long context reaches an HTTP tool, or the error names the header, which the config can leave empty", async () => {
  const shop = await backend(() => "ok");
  const plain = deployed({ http: { url: shop.url } });
  const without = deployed({ http: { url: shop.url, headers: { "Perdure-Context": "" } } });
  const callsWith = async (context) => [await plain({}, context), await without({}, context)];
  const context = { note: "退".repeat(2000), odd: '100% "é" \\u 😀+\r\n\ud800' };
  expect(await callsWith(context)).toEqual(["ok", "ok"]);
  expect(JSON.parse(decodeURIComponent(shop.requests[0].headers["perdure-context"]))).toEqual(context);
  expect(await callsWith({ note: "退".repeat(3000) })).toEqual([refused("Perdure-Context header has 18"), "ok"]);
});

test("an empty or dotted argument is refused in the path, and sent in the query", async () => {
  const shop = await backend(({ url }) => url);
  const find = deployed({ input, http: { method: "GET", url: `${shop.url}/{kind}/find?q={q}` } });
  const calls = [{ q: "" }, { q: "." }, { q: ".." }, {}, { kind: ".", q: "a" }];
  expect(await Promise.all(calls.map((args) => find({ kind: "books", ...args })))).toEqual([
    "/books/find?q=",
    "/books/find?q=.",
    "/books/find?q=..",
    refused("q is needed"),
    refused("kind is part of the address's path"),
  ]);
});

test("a result keeps the value of a header that is no secret, and loses one that is, also behind an escape", async () => {
  const body = '{"due":"2026-03-01","by":"shakespeare","saw":"open\\u0073esame"}';
  const shop = await backend((_request, response) => void sendJson(response, body));
  const headers = { "Api-Version": "2026-03-01", "X-Door": "opensesame" };
  const get = deployed({ http: { url: `${shop.url}/?author=shakespeare`, headers } });
  expect(await get()).toEqual({ due: "2026-03-01", by: "shakespeare", saw: "[secret]" });
});

test("fetch reaches only the listed hosts, through redirects too, and each host gets only its own secret", async () => {
  const forbidden = await backend(() => "private");
  const other = await backend(({ headers }) => `other saw ${headers.authorization}`);
  const docs = await backend(({ url }, response) => {
    const to = { "/other": other.url, "/forbidden": forbidden.url, "/loop": "/loop", "/file": "file:///nothing" }[url];
    return to ? redirect(response, to) : "docs";
  });
  const hosts = [{ host: docs.url, headers: { Authorization: SECRET } }, other.url.replace("http://", "")];
  const urls = [
    docs.url,
    `${docs.url}/other`,
    `${docs.url}/forbidden`,
    forbidden.url,
    `${docs.url}@${forbidden.url.slice(7)}`,
    `${docs.url}/file`,
    `${docs.url}/loop`,
  ];
  const get = deployed({ fetch: { hosts } });
  expect(await Promise.all(urls.map((url) => get({ url })))).toEqual([
    "docs",
    "other saw undefined",
    ...times(4, () => refused("not among the hosts")),
    refused("redirects"),
  ]);
  expect([forbidden.requests, docs.requests[0].headers.authorization]).toEqual([[], SECRET]);
});

test("a 64-bit id comes back exact, and an argument that the address only dips into is still sent", async () => {
  const shop = await backend(
    (_request, response) => void sendJson(response, '{"id":1234567890123456789,"part":0.1234567890123456}'),
  );
  const order = deployed({ input, http: { url: `${shop.url}/orders/{order.id}` } });
  expect(await order({ order: { id: "7", amount: 5 } })).toEqual({
    id: "1234567890123456789",
    part: 0.1234567890123456,
  });
  expect(shop.requests).toMatchObject([{ url: "/orders/7", body: '{"order":{"id":"7","amount":5}}' }]);
});
