import { createHash } from "node:crypto";
import { expect, inject, test } from "vitest";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith, launch } from "../../support/app.ts";
import { sleep, times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { forget, recalled, remember } from "../../support/memory.ts";
import { scripted, sendJson } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

const TOPICS = [/cat|feline/, /car|vehicle/];

/** A scripted embedder behind a real endpoint. Its vectors say which topics a text is about. */
async function embedderOf(state) {
  const endpoint = await backend(({ body }, response) => {
    const { input } = JSON.parse(body);
    if (state.down || input.some((text) => text.includes("refused")))
      return void sendJson(response, {}, state.down ? 503 : 400);
    const vectorOf = (text) => times(state.size, (n) => (TOPICS[n] ? Number(TOPICS[n].test(text)) : 0.01));
    return { data: input.map((text, index) => ({ index, embedding: vectorOf(text) })).reverse() };
  });
  const parts = (model) => ({ model: scripted("Done."), memory: { embedder: { model, baseUrl: endpoint.url } } });
  return { parts, requests: endpoint.requests };
}

const [pgvector] = await sql(inject("postgresUrl"), "select from pg_available_extensions where name = 'vector'");

test(`vectors (${pgvector ? "in pgvector" : "by exact scan"}) find by meaning, cost nothing in a rebuild, and outlast a change of embedder`, async () => {
  const state = { size: 1536, down: false };
  const { parts, requests } = await embedderOf(state);
  const api = await launch(parts("large"));
  const stored = () =>
    sql(
      api.stores.DATABASE_URL,
      "select split_part(model, '_', 2) as size, count(*)::int, count(numbers)::int as plain from perdure_ops.embeddings group by 1",
    );
  const [cat] = await remember(api, [
    "Has a cat.",
    "Sold the car.",
    "A refused text.",
    { text: "Another's cat.", subject: "customer-2" },
  ]);
  expect((await recalled(api, "feline"))[0]).toBe("Has a cat.");
  expect(await recalled(api, "feline")).not.toContain("Another's cat.");
  await expect.poll(stored).toEqual([{ size: "1536", count: 4, plain: pgvector ? 3 : 0 }]);

  await sleep(1200);
  const paid = requests.length;
  await api.query("mutation { rebuild { events } }");
  await sleep(1200);
  expect(requests.length).toBe(paid);

  state.size = 768;
  await api.reload(parts("small"));
  await remember(api, "Bought a new car.");
  await expect.poll(stored).toMatchObject([{ size: "768", count: 5 }]);
  expect((await recalled(api, "vehicle")).slice(0, 2).sort()).toEqual(["Bought a new car.", "Sold the car."]);
  await forget(api, cat.id);
  expect(await stored()).toMatchObject([{ count: 4 }]);

  state.down = true;
  expect(await recalled(api, "sold")).toEqual(["Sold the car."]);
  expect(api.logged).toContainEqual(expect.objectContaining({ level: "warn", cause: "HTTP 503" }));
});

const booksOf = async (api) => {
  const { statistics, eventGroups, spendCaps } = await api.query(
    "{ statistics { totalCostUsd memoryCostUsd } eventGroups(by: []) { costUsd } spendCaps { spent } }",
  );
  return [statistics[0].totalCostUsd, statistics[0].memoryCostUsd, eventGroups[0].costUsd, spendCaps[0].spent];
};

test("embeddings are booked as reported, stop at their agent's cap, and catch up when it is raised", async () => {
  const endpoint = await backend(({ body }) => ({
    data: JSON.parse(body).input.map((text, index) => ({ index, embedding: TOPICS.map((each) => +each.test(text)) })),
    usage: { total_tokens: 100 },
  }));
  const parts = (usd) => ({
    model: { ...scripted("Done."), price: { input: 0, output: 0 } },
    agent: { spend: { day: { usd } } },
    memory: { embedder: { model: "topics", baseUrl: endpoint.url, price: { input: 10_000 } } },
  });
  const api = await launch(parts(2));
  const stored = async () => (await sql(api.stores.DATABASE_URL, "select from perdure_ops.embeddings")).length;
  await remember(api, "Has a cat.");
  await expect.poll(stored).toBe(1);
  expect(await recalled(api, "feline")).toEqual(["Has a cat."]);

  await remember(api, "Sold the car.");
  expect([await recalled(api, "feline"), await recalled(api, "sold")]).toEqual([[], ["Sold the car."]]);
  await api.until(await api.start(), "BUDGET");
  await api.query("mutation { rebuild { events } }");
  expect([endpoint.requests.length, ...(await booksOf(api))]).toEqual([2, 2, 2, 2, 2]);

  await api.reload(parts(100));
  await expect.poll(stored).toBe(2);
});

test("an embedder that reports nothing is estimated, one that refuses costs nothing, and a cap in dollars needs its price", async () => {
  const embed = ([text]) => (text === "busy" ? Promise.reject(Object.assign(new Error(), { status: 429 })) : [[1]]);
  const parts = (price) => ({
    model: { ...scripted("Done."), price: { input: 0, output: 0 } },
    spend: { day: { usd: 100 } },
    memory: { embedder: { model: "plain", embed, price } },
  });
  expect(() => resolveConfig(configWith(parts()), "The config", {})).toThrow("memory.embedder has no price");
  const api = await launch(parts({ input: 1_000_000 }));
  await recalled(api, "twelve bytes");
  await recalled(api, "busy");
  expect(await booksOf(api)).toEqual([3, 3, 3, 3]);
});

test("an embedder that gives noise leaves the best matches by words as they are", async () => {
  const noiseOf = (text) => [...createHash("sha512").update(text).digest()].map((byte) => byte - 127.5);
  const api = await launch({ model: scripted("Done.") });
  await remember(
    api,
    times(120, (n) => `${n % 10 === 0 ? `Order ${"late ".repeat(1 + n / 10)}` : "Chat"} number${n}`),
  );
  const byWords = await recalled(api, "late order");
  await api.reload({
    model: scripted("Done."),
    memory: { embedder: { model: "noise", embed: (texts) => texts.map(noiseOf) } },
  });
  await expect
    .poll(async () => (await sql(api.stores.DATABASE_URL, "select from perdure_ops.embeddings")).length)
    .toBe(120);
  expect(await recalled(api, "late order")).toEqual(byWords);
});
