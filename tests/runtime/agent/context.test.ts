import { expect, test, vi } from "vitest";
import { gate } from "../../support/async.ts";
import { isSummary, longModel } from "../../support/long-model.ts";
import { bytesOf, page, rebuilt } from "../../support/long-task.ts";
import { launch } from "../../support/runtime.ts";
import { asks, toolResults } from "../../support/scripted-model.ts";

const pages = (count, size) => (step) => (step < count ? asks(["page", { n: step, size }]) : "Done.");

test("a summary that fails changes no history, is retried a bounded number of times, and names the cause", async () => {
  const summarize = vi
    .fn()
    .mockReturnValueOnce("")
    .mockRejectedValueOnce(new Error("The summariser is down."))
    .mockReturnValue("Pages read.");
  const { model, requests } = longModel({ turn: pages(12, 1000), summarize });
  const api = await launch({
    model: { ...model, contextTokens: 4000, retries: 1, params: { tool_choice: "auto" } },
    tools: { page },
  });
  const id = await api.start();
  expect((await api.until(id, "PAUSED")).error).toBe('Model "default", asked for a summary: The summariser is down.');
  await api.resume(id);
  await api.until(id, "COMPLETED");
  const [first, ...again] = requests.filter(isSummary);
  expect([again.slice(0, 2), toolResults(first)[0].slice(0, 6), first.tool_choice]).toEqual([
    [first, first],
    "page 0",
    undefined,
  ]);
  expect(requests.at(-1).messages[1].content).toContain("A summary of the earlier turns:\nPages read.");
});

test("a summary too long for one request is made in parts, and finished parts outlast a timeout and a restart", async () => {
  const refuse = () => Promise.reject(Object.assign(new Error("No."), { status: 403 }));
  const big = longModel({ turn: (step) => (step === 20 ? refuse() : pages(20, 1000)(step)) });
  const summarize = vi
    .fn()
    .mockReturnValueOnce("Part one.")
    .mockImplementationOnce(() => gate().opened)
    .mockReturnValue("All parts.");
  const small = longModel({ turn: () => "Done.", summarize });
  const parts = {
    model: { ...big.model, fallback: "small" },
    models: { small: { ...small.model, contextTokens: 3000, timeout: "1m", retries: 0 } },
    tools: { page },
  };
  const first = await launch(parts);
  const id = await first.start();
  expect((await first.until(id, "PAUSED")).error).toContain("asked for a summary: No answer within 60000 ms");
  await first.stop();

  const api = await launch(parts, first.stores);
  await api.resume(id);
  await api.until(id, "COMPLETED");
  const chunks = small.requests
    .filter(isSummary)
    .map((request) => toolResults(request).map((result) => Number(result.split(" ")[1])));
  expect(chunks[0][0]).toBe(0);
  expect(chunks.slice(1).flat()).not.toContain(0);
  expect(big.requests.at(-1).messages[1].content).toContain("Part one.");
  expect(Math.max(...small.requests.map(bytesOf))).toBeLessThan(9000);
});

test("when a provider says that the context is too long, the task learns the size and goes on", async () => {
  const { model, requests } = longModel({ turn: (step) => pages(30, step === 3 ? 30_000 : 700)(step), maxBytes: 9000 });
  const api = await launch({ model, tools: { page } });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  const refused = requests.flatMap((request, index) => (bytesOf(request) > 9000 ? [index] : []));
  expect([refused.length > 0, refused.length < 5]).toEqual([true, true]);
  expect(
    requests.find((request) => bytesOf(request) <= 9000 && toolResults(request).at(-1)?.startsWith("page 3")),
  ).toBeDefined();
  expect(await rebuilt(api, id)).toEqual(requests);
});

test("a goal that cannot fit pauses the task with the cause, and is not cut", async () => {
  const { model, requests } = longModel({ turn: () => "Done." });
  const api = await launch({ model: { ...model, contextTokens: 1000 } });
  expect((await api.until(await api.start({ goal: "x".repeat(5000) }), "PAUSED")).error).toContain(
    'does not fit the model "default"',
  );
  expect(requests).toEqual([]);
});

test("a big result is shown in part, and can be paged and searched long after it was summarised", async () => {
  const log = { effect: "read", run: () => `${"ok ".repeat(20_000)}FATAL (disk) full${" ok".repeat(100)}` };
  const reads = [
    ["read_result", { call: "1.0", offset: 60_000 }],
    ["read_result", { call: "1.0", search: "fatal (DISK)" }],
    ["search_history", { text: "disk" }],
    ["read_result", { call: "99.0" }],
  ];
  const { model, requests } = longModel({
    turn: (step) => (step === 0 ? asks("log") : step === 30 ? asks(...reads) : pages(30, 1000)(step)),
  });
  const api = await launch({
    model: { ...model, contextTokens: 8000 },
    tools: { log, page },
    agent: { tools: ["log", "page", "read_result", "search_history"] },
  });
  await api.until(await api.start(), "COMPLETED");
  expect(toolResults(requests[1])[0]).toMatch(
    /of 60317 bytes are shown. For more, use read_result with the call "1.0" and the offset \d+/,
  );
  expect(toolResults(requests.at(-1)).slice(-4)).toEqual([
    expect.stringMatching(/^\[Characters 60000 to 60317 of 60317.\]\nFATAL/),
    expect.stringMatching(/^At 60000: .*FATAL/),
    expect.stringMatching(/^Found in 1 places.\n {2}The result of call 1.0 to log \(event \d+\), at 60007: /),
    'Error: There is no finished call "99.0".',
  ]);
});
