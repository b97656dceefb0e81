import { expect, test, vi } from "vitest";
import { Client } from "../../../src/cli/core/client.ts";
import { CallsDocument } from "../../../src/cli/core/operations.ts";
import { allPages, pagesOf } from "../../../src/cli/core/records.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const RESULT_BYTES = 100_000;
const aliased = (count, field) => times(count, (n) => `a${n}: ${field}`).join(" ");

/** One task with 22 results, of which an answer has room for four. */
async function withLargeResults() {
  const api = await launch({
    model: scripted(asks(...times(22, (n) => ["fetch", { n }])), "Done."),
    tools: {
      fetch: { effect: "read", input: { type: "object" }, run: ({ n }) => String(n).padEnd(RESULT_BYTES, "x") },
    },
    limits: { responseBytes: 4.5 * RESULT_BYTES, toolResultShownBytes: 200 },
  });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  return { api, id };
}

test("an answer is refused as soon as it passes limits.responseBytes, whichever field reads the payloads", async () => {
  const { api, id } = await withLargeResults();
  const reads = vi.spyOn(api.app.core.log, "ofTask");
  const queries = [
    "{ toolCalls { nodes { result } } }",
    `{ task(id: "${id}") { steps { nodes { calls { result } } } } }`,
    `{ task(id: "${id}") { events { nodes { content } } } }`,
    "{ events { nodes { id } } }",
    `{ toolCalls(first: 1) { nodes { ${aliased(10, "result")} } } }`,
    `{ toolCalls { nodes { ${aliased(1000, "status")} } } }`,
  ];
  for (const query of queries) {
    reads.mockClear();
    const answer = await (await api.post({ query })).json();
    expect(answer, query).toMatchObject({
      data: null,
      errors: [{ message: expect.stringContaining("limits.responseBytes"), extensions: { code: "LIMIT_EXCEEDED" } }],
    });
    expect(reads.mock.calls.length).toBeLessThan(10);
    const { errors } = api.subscribe(query);
    await expect.poll(() => errors).toEqual(answer.errors.map(({ message }) => expect.objectContaining({ message })));
  }

  const live = api.subscribe(`subscription { taskUpdated(taskId: "${id}") { toolCalls { nodes { result } } } }`);
  await expect.poll(() => live.errors[0]?.message).toContain("limits.responseBytes");
  const each = api.subscribe(`subscription { taskEvents(taskId: "${id}") { type content } }`);
  await expect.poll(() => each.seen.filter(({ type }) => type === "ToolCallSucceeded").length).toBe(22);

  const { toolCalls } = await api.query("{ toolCalls(first: 4) { nodes { result } } }");
  expect(toolCalls.nodes.map(({ result }) => result.length)).toEqual(times(4, () => RESULT_BYTES));
  expect((await api.query("{ toolCalls { nodes { arguments error } } }")).toolCalls.nodes).toHaveLength(22);
  expect((await api.query(`{ compareTasks(a: "${id}", b: "${id}") { identical } }`)).compareTasks.identical).toBe(true);

  const client = await Client.connect({ url: api.url, token: "admin", data: api.folder.path });
  const asTheCommandLists = await allPages(pagesOf(client, CallsDocument, { inspects: true }));
  expect(asTheCommandLists.map(({ result }) => Number.parseInt(result, 10))).toEqual(times(22, (n) => n));
  expect(api.logged).toEqual([]);
});

test("one request keeps fewer reads under way than the pool has connections, and stops at its limit of rows", async () => {
  const api = await launch({ model: scripted("Done."), limits: { rowsPerRequest: 1000 } });
  for (const id of await Promise.all(times(10, () => api.start()))) await api.until(id, "COMPLETED");
  const { log } = api.app.core;
  const storedAt = log.storedAt.bind(log);
  const reads = { open: 0, most: 0 };
  vi.spyOn(log, "storedAt").mockImplementation((place) => {
    reads.most = Math.max(reads.most, ++reads.open);
    return storedAt(place).finally(() => reads.open--);
  });
  const pages = await api.query(`{ ${aliased(10, "events(first: 20) { nodes { id } }")} }`);
  expect(Object.values(pages).map(({ nodes }) => nodes.length)).toEqual(times(10, () => 20));
  expect(reads.most).toBeGreaterThan(1);
  expect(reads.most).toBeLessThan(5);

  await expect(
    api.query(`{ tasks(first: 10) { nodes { ${aliased(50, "events(first: 10) { nodes { id } }")} } } }`),
  ).rejects.toMatchObject(refusal("LIMIT_EXCEEDED", "limits.rowsPerRequest"));
});

test("a field that is repeated under aliases counts as rows, so a small page cannot be made costly", async () => {
  const api = await launch({ model: scripted("Done."), limits: { rowsPerRequest: 1000 } });
  for (const id of await Promise.all(times(10, () => api.start()))) await api.until(id, "COMPLETED");
  const ask = (fields) => api.query(`{ tasks(first: 10) { nodes { ${fields} } } }`);
  expect((await ask(`${aliased(50, "id")} first: goal second: goal`)).tasks.nodes).toHaveLength(10);
  for (const fields of [aliased(200, "id"), aliased(20, "goal")])
    await expect(ask(fields)).rejects.toMatchObject(refusal("LIMIT_EXCEEDED", "limits.rowsPerRequest"));
});
