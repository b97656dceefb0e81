import { NO_TRACER, type Tracer } from "../../runtime/tracer.ts";
import type { Environment } from "../config/deploy.ts";
import type { Teardown } from "../teardown.ts";

/** Tracing is on when an OTLP endpoint is named. The SDK is loaded only then, and reads its other variables itself. */
export async function startTracing(environment: Environment, teardown: Teardown): Promise<Tracer> {
  const endpoint = environment.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || environment.OTEL_EXPORTER_OTLP_ENDPOINT;
  if (!endpoint || environment.OTEL_SDK_DISABLED === "true") return NO_TRACER;
  return (await import("./otlp.ts")).startExporting(teardown);
}
