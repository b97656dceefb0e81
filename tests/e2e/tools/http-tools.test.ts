import { expect, test } from "vitest";
import { launch, runTurns } from "../../support/app.ts";
import { dumpOf } from "../../support/audit.ts";
import { backend, redirect } from "../../support/backend.ts";
import { freePort } from "../../support/proxy.ts";
import { asks, scripted, sendJson } from "../../support/scripted-model.ts";

const input = { type: "object", properties: { order: { type: "string" }, note: {} } };
const SECRET = "Bearer s3cret/token+1";

test("an HTTP tool sends its arguments as text, with the key, the tenant, the subject and the context, and no secret comes back", async () => {
  const shop = await backend(({ headers }) => ({ saw: headers.authorization }));
  const http = (method) => ({
    input,
    http: { method, url: `${shop.url}/orders/{order}?shop=1`, headers: { Authorization: SECRET } },
  });
  const { api, id, results } = await runTurns(
    [
      asks(["get", { order: "a/../b?c#d", note: ["x y", 2], shop: "2" }]),
      asks(["post", { order: "7", note: { a: 1 } }]),
      asks(["get", { order: ".." }]),
    ],
    { tools: { get: http("get"), post: http("POST") } },
    { tenant: "Müller", subject: "顾客\r\n1", context: { tier: "gold" } },
  );
  expect(shop.requests).toMatchObject([
    { method: "GET", url: "/orders/a%2F..%2Fb%3Fc%23d?shop=1&note=x+y&note=2", body: "" },
    { method: "POST", url: "/orders/7?shop=1", body: '{"note":{"a":1}}' },
  ]);
  const { headers } = shop.requests[1];
  expect([headers.authorization, headers["idempotency-key"]]).toEqual([SECRET, `${id}.2.0`]);
  expect(["tenant", "subject", "context"].map((name) => decodeURIComponent(headers[`perdure-${name}`]))).toEqual([
    "Müller",
    "顾客\r\n1",
    '{"tier":"gold"}',
  ]);
  expect(results).toEqual(['{"saw":"[secret]"}', '{"saw":"[secret]"}', expect.stringContaining("cannot be empty")]);
  expect(JSON.stringify(await api.events(id))).not.toContain("s3cret");
  expect(await dumpOf(api.stores)).not.toContain("s3cret");
});

test("a 4xx or a refused connection is a known failure, and a 5xx, a timeout or a cut is doubt or a retry", async () => {
  const shop = await backend(({ url }, response) => {
    if (url === "/cut") response.destroy();
    else if (url !== "/hang") sendJson(response, "No.", Number(url.slice(1)));
  });
  const to = (url, more = {}) => ({ http: { url }, ...more });
  const tools = {
    refused: to(`${shop.url}/409`),
    closed: to(`http://127.0.0.1:${await freePort()}`),
    retried: to(`${shop.url}/503`, { effect: "idempotent", retries: 1 }),
    broken: to(`${shop.url}/500`),
    hanging: to(`${shop.url}/hang`, { timeout: "1s" }),
    cut: to(`${shop.url}/cut`),
  };
  const api = await launch({ model: scripted(asks(...Object.keys(tools))), tools });
  const id = await api.start();
  await api.until(id, "RESOLUTION");
  const calls = await api.calls(id);
  expect(calls.map(({ status, attempts }) => `${status} ${attempts}`)).toEqual([
    "FAILED 1",
    "FAILED 1",
    "FAILED 2",
    "IN_DOUBT 1",
    "IN_DOUBT 1",
    "IN_DOUBT 1",
  ]);
  expect(calls[0].error).toBe("HTTP 409: No.");
});

test("a webhook posts to its secret address or a listed host, and an endpoint undoes a call", async () => {
  const forbidden = await backend(() => "private");
  const hooks = await backend(({ url }, response) =>
    url === "/moved" ? redirect(response, forbidden.url, 307) : { id: "r1", at: url },
  );
  const tools = {
    slack: { webhook: { url: `${hooks.url}/T000/very-secret` } },
    post: { webhook: { hosts: [hooks.url] } },
    pay: {
      input,
      http: { url: `${hooks.url}/payments` },
      compensate: { method: "DELETE", url: `${hooks.url}/payments/{result.id}` },
    },
  };
  const { api, id, model, results } = await runTurns(
    [asks(["slack", { body: { text: "Hi" } }]), asks(["post", { url: `${hooks.url}/moved`, body: {} }]), asks("pay")],
    { tools },
  );
  expect(hooks.requests[0]).toMatchObject({ body: '{"text":"Hi"}', headers: { "idempotency-key": `${id}.1.0` } });
  expect([results[1], forbidden.requests]).toEqual([expect.stringContaining("The redirect to"), []]);
  expect(JSON.stringify(model.requests)).not.toContain("very-secret");
  await api.compensate(id);
  await api.waitFor(id, async () => expect(await api.eventTypes(id)).toContain("CompensationFinished"));
  expect(hooks.requests.at(-1)).toMatchObject({
    method: "DELETE",
    url: "/payments/r1",
    headers: { "perdure-undoes": `${id}.3.0` },
  });
});
