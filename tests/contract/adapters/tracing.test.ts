import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { context, propagation, trace } from "@opentelemetry/api";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { Teardown } from "../../../src/infra/core/teardown.ts";
import { startTracing } from "../../../src/infra/telemetry/tracing.ts";
import { NO_TRACER } from "../../../src/runtime/agent/tracer.ts";

afterEach(() => {
  vi.unstubAllEnvs();
  for (const global of [trace, context, propagation]) global.disable();
});

/** Takes only protobuf, as some collectors do. */
async function httpCollector() {
  const bodies = [];
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    if (request.headers["content-type"] === "application/x-protobuf") bodies.push(body);
    else response.statusCode = 415;
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { bodies, url: `http://127.0.0.1:${server.address().port}` };
}

async function grpcCollector() {
  const bodies = [];
  const server = new Server();
  const same = (bytes) => bytes;
  const take = ({ request }, done) => done(null, Buffer.alloc(0), void bodies.push(request));
  server.register("/opentelemetry.proto.collector.trace.v1.TraceService/Export", take, same, same, "unary");
  const port = await new Promise((resolve) =>
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (_error, bound) => resolve(bound)),
  );
  onTestFinished(() => server.forceShutdown());
  return { bodies, url: `http://127.0.0.1:${port}` };
}

async function tracing(url, variables) {
  vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", url);
  const warnings = [];
  const logger = { warn: (fields, message) => warnings.push({ ...fields, message }) };
  const teardown = new Teardown();
  onTestFinished(teardown.run);
  const tracer = await startTracing({ OTEL_EXPORTER_OTLP_ENDPOINT: url, ...variables }, logger, teardown);
  const sendSpan = () => {
    trace.getTracer("test").startSpan("a span").end();
    return trace
      .getTracerProvider()
      .getDelegate()
      .forceFlush()
      .catch(() => {});
  };
  return { tracer, warnings, sendSpan };
}

test.each([
  ["OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", httpCollector],
  ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc", grpcCollector],
])("with %s=%s, spans go out in that protocol", async (variable, protocol, collector) => {
  const { url, bodies } = await collector();
  const { sendSpan, warnings } = await tracing(url, { [variable]: protocol });
  await sendSpan();
  expect(bodies.map(String)).toEqual([expect.stringContaining("a span")]);
  expect(warnings).toEqual([]);
});

test("a collector's 415 is logged once, with the remedy", async () => {
  const { sendSpan, warnings } = await tracing((await httpCollector()).url, {});
  await sendSpan();
  await sendSpan();
  expect(warnings).toMatchObject([
    { cause: expect.stringContaining("415"), message: expect.stringContaining("OTEL_EXPORTER_OTLP_PROTOCOL") },
  ]);
});

test("OTEL_TRACES_EXPORTER=none turns tracing off, and an exporter that Perdure lacks is logged", async () => {
  const { url } = await httpCollector();
  const [none, other] = [
    await tracing(url, { OTEL_TRACES_EXPORTER: "none" }),
    await tracing(url, { OTEL_TRACES_EXPORTER: "zipkin" }),
  ];
  expect([none.tracer, other.tracer]).toEqual([NO_TRACER, NO_TRACER]);
  expect([none.warnings, other.warnings]).toMatchObject([[], [{ ignored: ["zipkin"] }]]);
});
