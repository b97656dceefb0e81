import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { scripted } from "../../support/scripted-model.ts";
import { runsOf, storyOf } from "../../support/triggers.ts";

const SECRET = "a shared secret";
const FORM = { "content-type": "application/x-www-form-urlencoded" };
const hook = (webhook) => ({ agent: "agent", goal: "Handle it.", webhook });

async function asGitHub({ url }, name, body, headers = {}, secret = SECRET) {
  const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
  const response = await fetch(`${url}/hooks/${name}`, {
    method: "POST",
    headers: { "x-hub-signature-256": signature, "x-github-delivery": crypto.randomUUID(), ...headers },
    body,
  });
  return { status: response.status, ...(await response.json()) };
}

test("a run knows which GitHub event it is for, also in a conversation, and a ping starts none", async () => {
  const model = scripted("Done.");
  const api = await launch({ model, triggers: { repo: hook({ secret: SECRET, threadFrom: "number" }) } });
  const ping = { "x-github-event": "ping" };
  expect(await asGitHub(api, "repo", '{"hook_id":1}', ping)).toEqual({ status: 200, ok: true });
  expect((await asGitHub(api, "repo", '{"hook_id":1}', ping, "another secret")).status).toBe(401);
  expect(await storyOf(api, "repo")).toEqual([]);

  await asGitHub(api, "repo", '{"number":7,"action":"opened"}', { "x-github-event": "pull_request" });
  await expect
    .poll(() => model.requests[0]?.messages[1].content)
    .toMatch(/opened.*<perdure:event_data>\npull_request\n/s);
  await asGitHub(api, "repo", '{"number":7,"action":"created"}', { "x-github-event": "issue_comment" });
  await expect.poll(() => model.requests[1]?.messages.at(-1).content).toContain('"event":"issue_comment"');
  const runs = await runsOf(api, "repo");
  expect(runs.map(({ briefing }) => briefing.map(({ value }) => value))).toEqual([
    [{ number: 7, action: "opened" }, "pull_request"],
  ]);
});

test("what was signed once counts once, whatever the unsigned headers say and however it is cut up", async () => {
  const secret = "a plain secret";
  const api = await launch({ model: scripted("Done."), triggers: { repo: hook({ secret }) } });
  const asStandard = async (id, timestamp, body) => {
    const signature = createHmac("sha256", secret).update(`${id}.${timestamp}.${body}`).digest("base64");
    const headers = { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` };
    return (await fetch(`${api.url}/hooks/repo`, { method: "POST", headers, body })).status;
  };
  const now = String(Math.floor(Date.now() / 1000));
  const body = `{"title":"v.${now}.x"}`;
  const first = await asGitHub(api, "repo", body, { "x-github-event": "push" }, secret);
  expect(first).toMatchObject({ status: 200, duplicate: false });
  expect(await asGitHub(api, "repo", body, { "x-github-event": "issues" }, secret)).toMatchObject({
    id: first.id,
    duplicate: true,
  });
  const ping = '{"zen":"Keep it simple.","hook_id":1}';
  expect(await asGitHub(api, "repo", ping, { "x-github-event": "push" }, secret)).toEqual({ status: 200, ok: true });
  expect(await asStandard('{"title":"v', now, 'x"}')).toBe(401);

  expect(await asStandard("order.7", now, `5.v.${now}.x`)).toBe(200);
  expect(await asStandard(`order.7.${now}.5.v`, now, "x")).toBe(401);
  expect(await asStandard("order.7", `${now}.5`, `v.${now}.x`)).toBe(401);
  expect((await asGitHub(api, "repo", `order.7.${now}.5.v.${now}.x`, {}, secret)).status).toBe(401);
  await expect.poll(() => runsOf(api, "repo")).toHaveLength(2);
});

test("a delivery that is stored under GitHub's own id is known when GitHub sends it again", async () => {
  const parts = (webhook) => ({ model: scripted("Done."), triggers: { repo: hook(webhook) } });
  const api = await launch(parts({ verify: ({ headers }) => ({ id: headers["x-github-delivery"] }) }));
  const send = () => asGitHub(api, "repo", '{"number":7}', { "x-github-delivery": "72d3162e" });
  const { id } = await send();
  await api.reload(parts({ secret: SECRET }));
  expect(await send()).toMatchObject({ id, duplicate: true });
});

test("a payload past a limit is refused by its name, and is not even looked at when its signature is bad", async () => {
  const objects = JSON.stringify(times(100, () => ({})));
  const api = await launch({
    model: scripted("Done."),
    limits: { jsonValues: 100 },
    triggers: {
      repo: hook({ secret: SECRET, subjectFrom: (payload) => payload.user ?? "someone" }),
      encoded: hook({ verify: ({ body }) => ({ id: "1", payload: JSON.parse(atob(body)) }) }),
    },
  });
  const form = (fields) => times(fields, (n) => `f${n}=`).join("&");
  const cases = [
    ["jsonValues", form(100), FORM],
    ["jsonValues", `payload=${encodeURIComponent(objects)}`, FORM],
    ["jsonValues", objects],
    ["jsonDepth", "[".repeat(65) + "]".repeat(65)],
    ["nameBytes", JSON.stringify({ user: "x".repeat(1025) })],
    ["nameBytes", "{}", { "x-github-event": "x".repeat(1025) }],
  ];
  for (const [limit, body, headers] of cases) {
    expect(await asGitHub(api, "repo", body, headers), body).toMatchObject({
      status: 413,
      errors: [{ message: expect.stringContaining(`limits.${limit}`) }],
    });
    expect((await asGitHub(api, "repo", body, headers, "another secret")).status).toBe(401);
  }
  expect((await asGitHub(api, "encoded", btoa(objects))).status).toBe(413);
  expect(await storyOf(api, "repo")).toEqual([]);

  expect((await asGitHub(api, "repo", form(99), FORM)).status).toBe(200);
  expect((await asGitHub(api, "repo", "text,".repeat(200))).status).toBe(200);
});
