import { expect, test } from "vitest";
import { z } from "../../../src/index.ts";
import { launch } from "../../support/app.ts";
import { onRealStore } from "../../support/real-store.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";
import { bytesStoredFor, wholeLog } from "../../support/stored-bytes.ts";

onRealStore.each([
  [3, 256 * 1024],
  [15, 40 * 1024],
  [1, 15 * 1024 * 1024],
])("%i results of %i bytes are each stored once", async (steps, bytes) => {
  expect(await bytesStoredFor(launch, steps, bytes)).toBeLessThan(steps * bytes * 1.01 + (steps + 2) * 5000);
});

test("NUL and lone surrogates are kept, break no list, and reach no provider malformed", async () => {
  const odd = "nul \0 half \ud83d back\\u0000slash";
  const model = scripted(asks(["echo", { text: odd }], "fail", "cut"), odd);
  const api = await launch({
    model,
    tools: {
      echo: { effect: "read", auditFields: ["text"], input: z.object({ text: z.string() }), run: ({ text }) => text },
      fail: { effect: "read", retries: 0, run: () => Promise.reject(new Error(odd)) },
      cut: { effect: "read", run: () => `${"a".repeat(32 * 1024 - 2)}😀` },
    },
  });
  const id = await api.start({ goal: odd, subject: odd });
  expect(await api.until(id, "COMPLETED")).toMatchObject({ goal: odd, subject: odd, reply: odd });
  const query = `query ($subject: String, $fields: JSON) {
    tasks(filter: { subject: $subject }) { nodes { goal reply stateBar } }
    toolCalls(filter: { auditFields: $fields }) { nodes { result } }
  }`;
  const { tasks, toolCalls } = await api.query(query, { subject: odd, fields: { text: odd } });
  expect(tasks.nodes).toMatchObject([{ goal: odd, reply: odd, stateBar: (await api.task(id)).stateBar }]);
  expect(toolCalls.nodes).toEqual([{ result: odd }]);
  expect(toolResults(model.requests[1])[2]).toMatch(/^a+\n\[Cut: /);
});

onRealStore("with a subject, the log holds none of the task's text but its audit fields", async () => {
  const input = z.object({ order: z.string(), note: z.string() });
  const api = await launch({
    model: scripted(asks(["pay", { order: "1182", note: "MARK" }], "MARK"), "MARK"),
    tools: { pay: { input, approval: true, auditFields: ["order"], run: () => "MARK".repeat(100_000) } },
    auth: {
      tokens: [
        { token: "admin", actor: "admin", roles: ["admin"], relay: true },
        { token: "user", actor: "MARK", roles: ["user"], agents: ["agent"] },
      ],
    },
  });
  const id = await api.as("user").start({ goal: "MARK", idempotencyKey: "MARK", conversation: true });
  await api.as("admin", { "Perdure-On-Behalf-Of": "MARK" }).send(id, "MARK", "MARK");
  await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id, { comment: "MARK" });
  await api.until(id, "INPUT");
  await api.cancel(id, "MARK");
  const stored = (await wholeLog(api)).map(({ stream, header, content }) => `${stream}${header}${content}`).join();
  expect([stored.includes("MARK"), stored.includes('"order":"1182"')]).toEqual([false, true]);
  expect((await api.events(id))[0]).toMatchObject({
    actor: expect.stringMatching(/^subject:/),
    content: { goal: "MARK" },
    erased: false,
  });
});
