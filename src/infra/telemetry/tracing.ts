import { withDeadline } from "../../runtime/async/deadline.ts";
import { NO_TRACER, type Tracer } from "../../runtime/tracer.ts";
import type { Environment } from "../config/deploy.ts";
import type { Teardown } from "../teardown.ts";

const FLUSH_MS = 3000;

/** Tracing is on when an OTLP endpoint is named. The SDK is loaded only then, and reads its other variables itself. */
export async function startTracing(environment: Environment, teardown: Teardown): Promise<Tracer> {
  const endpoint = environment.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || environment.OTEL_EXPORTER_OTLP_ENDPOINT;
  if (!endpoint || environment.OTEL_SDK_DISABLED === "true") return NO_TRACER;
  const [{ BatchSpanProcessor, NodeTracerProvider }, { OTLPTraceExporter }, resources, { genAiTracer }] =
    await Promise.all([
      import("@opentelemetry/sdk-trace-node"),
      import("@opentelemetry/exporter-trace-otlp-http"),
      import("@opentelemetry/resources"),
      import("./spans.ts"),
    ]);
  const named = resources.detectResources({ detectors: [resources.envDetector] });
  const provider = new NodeTracerProvider({
    resource: resources.resourceFromAttributes({ "service.name": "perdure" }).merge(named),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  provider.register();
  // A collector that is away must not hold up or fail the shutdown.
  teardown.add(() => withDeadline(FLUSH_MS, undefined, () => provider.shutdown()).catch(() => {}));
  return genAiTracer();
}
