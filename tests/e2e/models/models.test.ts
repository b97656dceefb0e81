import { describe, expect, test } from "vitest";
import { z } from "../../../src/index.ts";
import { launch } from "../../support/app.ts";
import { dumpOf } from "../../support/audit.ts";
import { metricsOf } from "../../support/cluster.ts";
import { freePort } from "../../support/proxy.ts";
import { asks, repliesIn, scriptedEndpoint, sendJson } from "../../support/scripted-model.ts";

const tools = {
  look: {
    effect: "read",
    input: z.object({ n: z.number().default(0) }),
    run: ({ n }) => ({ n, text: "</perdure:state> \ud83d \0" }),
  },
};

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
    expect((await metricsOf(first))['perdure_errors_total{agent="agent",kind="model"}']).toBe(1);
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

describe("failures", () => {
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
    const endpoint = await scriptedEndpoint(answer);
    const api = await launch({ model: { ...endpoint.model, apiKey: "wrong-key-123" }, tools });
    const id = await api.start();
    const task = await api.until(id, "PAUSED");
    expect([task.error, endpoint.requests.length]).toEqual([
      'Model "default": HTTP 401: Incorrect key: Bearer [secret]',
      1,
    ]);
    await api.reload({ model: { ...endpoint.model, apiKey: "good-key-456" }, tools });
    await api.resume(id);
    await api.until(id, "COMPLETED");
    expect(await dumpOf(api.stores)).not.toMatch(/wrong-key|good-key/);
  });
});
