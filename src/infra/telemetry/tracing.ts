import { type AgentTracer, NO_TRACER } from "../../runtime/agent/tracer.ts";
import type { Logger } from "../../runtime/core/logger.ts";
import type { Environment } from "../core/environment.ts";
import type { Teardown } from "../core/teardown.ts";

const PROTOCOLS = ["http/json", "http/protobuf", "grpc"] as const;
export type Protocol = (typeof PROTOCOLS)[number];

/** The SDK is loaded only when tracing is on, and reads its other variables itself. */
export async function startTracing(environment: Environment, logger: Logger, teardown: Teardown): Promise<AgentTracer> {
  if (!wantsOtlp(environment, logger)) return NO_TRACER;
  return (await import("./otlp.ts")).startExporting(protocolOf(environment, logger), logger, teardown);
}

/** OpenTelemetry asks that its values be read in any case, and that an unknown one be logged and ignored. */
const normalized = (value = "") => value.trim().toLowerCase();

function wantsOtlp(environment: Environment, logger: Logger): boolean {
  if (normalized(environment.OTEL_SDK_DISABLED) === "true") return false;
  const exporters = normalized(environment.OTEL_TRACES_EXPORTER)
    .split(/\s*,\s*/)
    .filter(Boolean);
  if (exporters.length === 0)
    return Boolean(environment.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || environment.OTEL_EXPORTER_OTLP_ENDPOINT);
  const unknown = exporters.filter((name) => name !== "otlp" && name !== "none");
  if (unknown.length > 0) logger.warn({ ignored: unknown }, "OTEL_TRACES_EXPORTER takes only otlp or none");
  return exporters.includes("otlp") && !exporters.includes("none");
}

function protocolOf(environment: Environment, logger: Logger): Protocol {
  const named = normalized(environment.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || environment.OTEL_EXPORTER_OTLP_PROTOCOL);
  const protocol = PROTOCOLS.find((known) => known === named);
  if (named && !protocol) logger.warn({ ignored: named }, `The OTLP protocol is one of ${PROTOCOLS.join(", ")}`);
  return protocol ?? "http/json";
}
