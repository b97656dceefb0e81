import { Router } from "express";
import type { Health } from "../../runtime/cluster/health.ts";

export interface Monitor {
  health(): Promise<Health>;
  /** Without it, `/metrics` is not served. */
  metrics?(health: Health): Promise<string>;
}

/** Serves health probes and metrics. They need no token, so overlapping requests share one measurement. */
export function monitoring(monitor: Monitor): Router {
  let measuring: Promise<Health> | undefined;
  const health = () => {
    measuring ??= monitor.health().finally(() => {
      measuring = undefined;
    });
    return measuring;
  };
  return Router()
    .get("/healthz", (_request, response) => response.json({ ok: true }))
    .get("/readyz", async (_request, response) => {
      const { problems } = await health();
      response.status(problems.length > 0 ? 503 : 200).json({ ok: problems.length === 0, problems });
    })
    .get("/metrics", async (_request, response, next) => {
      if (!monitor.metrics) return next();
      response.type("text/plain; version=0.0.4").send(await monitor.metrics(await health()));
    });
}
