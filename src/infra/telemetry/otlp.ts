import { detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider, type SpanExporter } from "@opentelemetry/sdk-trace-node";
import { messageOf } from "../../domain/core/errors.ts";
import type { AgentTracer } from "../../runtime/agent/tracer.ts";
import { SYSTEM_CLOCK } from "../../runtime/core/clock.ts";
import { withDeadline } from "../../runtime/core/deadline.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import { errorCode } from "../core/setup-error.ts";
import type { Teardown } from "../core/teardown.ts";
import { genAiTracer } from "./spans.ts";
import type { Protocol } from "./tracing.ts";

const FLUSH_MS = 3000;

const EXPORTERS: Record<Protocol, () => Promise<{ OTLPTraceExporter: new () => SpanExporter }>> = {
  "http/json": () => import("@opentelemetry/exporter-trace-otlp-http"),
  "http/protobuf": () => import("@opentelemetry/exporter-trace-otlp-proto"),
  grpc: () => import("./otlp-grpc.ts"),
};

export async function startExporting(protocol: Protocol, logger: Logger, teardown: Teardown): Promise<AgentTracer> {
  const loaded = await EXPORTERS[protocol]();
  const named = detectResources({ detectors: [envDetector] });
  const provider = new NodeTracerProvider({
    resource: resourceFromAttributes({ "service.name": "perdure" }).merge(named),
    spanProcessors: [new BatchSpanProcessor(loggingFailures(new loaded.OTLPTraceExporter(), protocol, logger))],
  });
  provider.register();
  // A collector that is away must not hold up or fail the shutdown.
  teardown.add(() => withDeadline(SYSTEM_CLOCK, FLUSH_MS, undefined, () => provider.shutdown()).catch(() => {}));
  return genAiTracer();
}

/** The SDK drops a batch that fails, and says nothing. A cause is logged once for as long as it lasts. */
function loggingFailures(exporter: SpanExporter, protocol: Protocol, logger: Logger): SpanExporter {
  let lastCause: string | undefined;
  return {
    shutdown: () => exporter.shutdown(),
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        const code = errorCode(result.error);
        const cause = result.code === 0 ? undefined : [code, messageOf(result.error)].filter(Boolean).join(" ");
        if (cause !== undefined && cause !== lastCause) {
          const remedy = code === "415" ? ". Set OTEL_EXPORTER_OTLP_PROTOCOL to one that the collector takes" : "";
          logger.warn({ protocol, cause }, `Spans cannot be exported, and are dropped${remedy}`);
        }
        lastCause = cause;
        done(result);
      }),
  };
}
