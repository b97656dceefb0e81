import { expect, inject, test } from "vitest";
import { launch } from "../support/app.ts";
import { sleep, times } from "../support/async.ts";
import { backend } from "../support/backend.ts";
import { forget, recalled, remember } from "../support/memory.ts";
import { scripted, sendJson } from "../support/scripted-model.ts";
import { sql } from "../support/sql.ts";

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
