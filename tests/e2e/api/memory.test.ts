import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { finished, forget, memoriesOf, recall, recalled, remember } from "../../support/memory.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";
import { readModelRows, settledRows } from "../../support/storage.ts";

test("a newer fact supersedes the older: the prompt holds it alone, asOf gives the older, and both name their source", async () => {
  const model = scripted(({ messages }) => {
    const place = /^I .*work at (\w+)/.exec(messages[1].content)?.[1];
    return place ? asks(["remember", { kind: "fact", key: "Employer", text: `Works at ${place}.` }]) : "Let me see.";
  }, "Noted.");
  const api = await launch({ model, agent: { memory: true } });
  const first = await finished(api, { goal: "I work at Acme." });
  const between = (await api.task(first.id)).updatedAt;
  const second = await finished(api, { goal: "I now work at Globex." });
  const asked = await finished(api, { goal: "Where do I work?" });
  const prompt = JSON.stringify(model.requests.at(-1));
  expect([prompt.includes("Works at Globex."), prompt.includes("Acme")]).toEqual([true, false]);

  const [[before], [now]] = [
    await recall(api, "work", { asOf: between, kind: ["FACT"] }),
    await recall(api, "work", { kind: ["FACT"] }),
  ];
  expect([before, now]).toMatchObject([
    { text: "Works at Acme.", status: "SUPERSEDED", taskId: first.id, source: { type: "ModelReplied" } },
    { text: "Works at Globex.", status: "CURRENT", taskId: second.id },
  ]);
  const [episode] = await memoriesOf(api, { kind: ["EPISODE"] });
  const explain = async ({ id }, task, step = null) =>
    (
      await api.query(
        `{ it: explainMemory(id: "${id}", taskId: "${task.id}", step: ${step}) { stored retrieved inPrompt reason } }`,
      )
    ).it;
  expect([
    await explain(now, asked),
    await explain(before, asked),
    await explain(episode, asked),
    await explain(now, second, 1),
  ]).toMatchObject([
    { stored: true, retrieved: true, inPrompt: true },
    { stored: true, retrieved: false, inPrompt: false, reason: expect.stringContaining("superseded") },
    { retrieved: true, inPrompt: false, reason: expect.stringContaining("corrected") },
    { stored: false, inPrompt: false },
  ]);

  const revisions = (await api.eventTypes(second.id)).flatMap((type, revision) =>
    type === "ModelRequested" ? [revision] : [],
  );
  expect(await forget(api, now.id)).toBe(true);
  expect(await Promise.all(revisions.map((revision) => api.request(second.id, revision)))).toEqual(
    model.requests.slice(2, 4),
  );
  expect(await memoriesOf(api, { history: true })).toEqual([]);
});

test("forgetting destroys the key, holds in another process and through a rebuild, and is told from a lost key", async () => {
  const api = await launch({ model: scripted("Done."), limits: { noteBytes: 400_000 } });
  const other = await launch({ model: scripted("Done.") }, api.stores);
  const [secret, kept, large] = await remember(api, [
    { text: "The marker is hidden.", subject: null },
    "A marker that stays.",
    { text: "Large.", metadata: "x".repeat(300_000) },
  ]);
  expect(await recalled(other, "marker", { subject: null })).toHaveLength(1);
  expect([
    await forget(api, secret.id),
    await forget(api, secret.id),
    await forget(api, "nothing"),
    await forget(api, large.id),
  ]).toEqual([true, false, false, true]);
  expect(await recalled(other, "marker", { subject: null, history: true })).toEqual([]);
  const live = await settledRows(api);
  await api.query("mutation { rebuild { events } }");
  expect(await readModelRows(api.stores)).toEqual(live);
  expect(JSON.stringify(live)).not.toContain("hid");
  expect(await sql(api.stores.DATABASE_URL, "delete from perdure_keys.items returning id")).toHaveLength(1);
  await expect(api.query(`{ memory(id: "${kept.id}") { text } }`)).rejects.toThrow("is missing");
});

test("remember is all or nothing on bad input, once for a key, and only for operators", async () => {
  const api = await launch({ model: scripted("Done."), limits: { memoriesPerRequest: 3 } });
  await expect(remember(api, ["Fine.", " "])).rejects.toMatchObject(refusal("BAD_USER_INPUT", "memories[1]"));
  await expect(remember(api, times(4, String))).rejects.toMatchObject(refusal("LIMIT_EXCEEDED", "memoriesPerRequest"));
  await expect(remember(api, { text: "x", agent: "nobody" })).rejects.toMatchObject(refusal("NOT_FOUND"));
  await expect(remember(api.as("auditor"), "x")).rejects.toMatchObject(refusal("FORBIDDEN"));
  await expect(recall(api.as("viewer"), "x")).rejects.toMatchObject(refusal("FORBIDDEN"));
  const batch = ["nul \0 half \ud83d ' \\ & | !", { key: "city", text: "Paris" }, { key: "city", text: "Rome" }];
  const ids = (await remember(api, batch, "once")).map(({ id }) => id);
  expect((await remember(api, batch, "once")).map(({ id }) => id)).toEqual(ids);
  await expect(remember(api, "Other.", "once")).rejects.toMatchObject(refusal("CONFLICT"));
  await remember(api, { key: "city", text: "Oslo", occurredAt: "2001-01-01T00:00:00Z" });
  expect((await memoriesOf(api)).map(({ text }) => text)).toEqual([batch[0], "Rome"]);
  expect(await recalled(api, "half ' \\ & | ! \0")).toEqual([batch[0]]);
});
