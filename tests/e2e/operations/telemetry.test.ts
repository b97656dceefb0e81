import { expect, test } from "vitest";
import { metricsOf } from "../../support/cluster.ts";
import { collector } from "../../support/collector.ts";
import { scratchStores } from "../../support/scratch.ts";
import { effectsOf, serveShop, shopFolder } from "../../support/shop.ts";

const attributesOf = (span) =>
  Object.fromEntries(span.attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

test("metrics, logs and spans tell what tasks did, and hold none of their text", async () => {
  const { spans, url } = await collector();
  const folder = shopFolder();
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
    PERDURE_LOG_LEVEL: "debug",
    SHOP_WORKER: '{"drainTimeout": "100ms"}',
  };
  const server = await serveShop(folder, { ...(await scratchStores()), ...env });
  const { api } = server;
  const id = await api.start({ goal: "MARK", subject: "MARK" });
  const { usage } = await api.until(id, "COMPLETED");
  const metrics = await metricsOf(api);
  expect(metrics).toMatchObject({
    'perdure_step_duration_seconds_count{agent="agent"}': 4,
    'perdure_model_duration_seconds_count{model="default"}': 4,
    'perdure_tokens_total{agent="agent",model="default",direction="input"}': usage.inputTokens,
    'perdure_events_total{type="TaskCompleted"}': 1,
    'perdure_store_up{store="log"}': 1,
    process_resident_memory_bytes: expect.any(Number),
  });

  const cutOff = await api.start({ context: { slow: { pay: 60_000 } } });
  await expect.poll(() => effectsOf(folder, cutOff)).toContain("pay");
  server.child.kill("SIGTERM");
  await server.exited;

  const lines = server.stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ taskId, level }) => taskId === id && level === "info").map(({ msg }) => msg)).toEqual([
    "TaskStarted",
    "TaskCompleted",
  ]);
  expect(lines).toContainEqual(
    expect.objectContaining({ level: "warn", msg: "ToolCallDoubted", taskId: cutOff, tool: "pay" }),
  );

  const ofTask = spans.filter((span) => attributesOf(span)["gen_ai.conversation.id"] === id);
  const root = ofTask.find(({ name }) => name === "invoke_agent agent");
  const children = ofTask.filter(({ parentSpanId }) => parentSpanId === root.spanId);
  expect(children.map(({ name }) => name)).toEqual([
    ...["lookup", "reserve", "pay"].flatMap((tool) => ["chat default", `execute_tool ${tool}`]),
    "chat default",
  ]);
  expect(attributesOf(children[0])).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.usage.input_tokens": expect.any(Number),
  });
  expect(spans.map(attributesOf)).toContainEqual(
    expect.objectContaining({ "gen_ai.tool.call.id": `${cutOff}.3.0`, "error.type": "abort" }),
  );
  expect(JSON.stringify([metrics, lines, spans])).not.toContain("MARK");
});
