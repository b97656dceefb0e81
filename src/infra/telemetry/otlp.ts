import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { withDeadline } from "../../runtime/async/deadline.ts";
import type { Tracer } from "../../runtime/tracer.ts";
import type { Teardown } from "../teardown.ts";
import { genAiTracer } from "./spans.ts";

const FLUSH_MS = 3000;

export function startExporting(teardown: Teardown): Tracer {
  const named = detectResources({ detectors: [envDetector] });
  const provider = new NodeTracerProvider({
    resource: resourceFromAttributes({ "service.name": "perdure" }).merge(named),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  provider.register();
  // A collector that is away must not hold up or fail the shutdown.
  teardown.add(() => withDeadline(FLUSH_MS, undefined, () => provider.shutdown()).catch(() => {}));
  return genAiTracer();
}
