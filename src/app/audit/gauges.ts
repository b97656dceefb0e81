import type { GaugeSource } from "../../infra/telemetry/metrics.ts";
import type { ScheduledVerifier } from "../../runtime/audit/scheduled-verifier.ts";
import type { Stamper } from "../../runtime/audit/stamper.ts";
import type { Deployment } from "../../runtime/tools/deployment.ts";

/** They are read from the log, so every process gives the same values, also after a restart. */
export function auditGauges(
  deployment: () => Deployment,
  verifier: ScheduledVerifier,
  stamper: Stamper,
): GaugeSource[] {
  const ofVerification = async () => {
    const last = deployment().audit.verify && (await verifier.last());
    if (!last) return [];
    return [
      { name: "verification_ok", help: "Whether the last scheduled verification found no problem.", value: +last.ok },
      { name: "verification_problems", help: "The problems that it found.", value: last.problemCount },
      { name: "verification_finished_seconds", help: "When it finished, in Unix time.", value: last.finishedAt / 1000 },
    ];
  };
  const ofTimestamps = async () => {
    if (!deployment().audit.authority) return [];
    const help = "Age of the oldest seal that no timestamp vouches for.";
    return [{ name: "timestamp_lag_seconds", help, value: (await stamper.lagMs()) / 1000 }];
  };
  return [ofVerification, ofTimestamps];
}
