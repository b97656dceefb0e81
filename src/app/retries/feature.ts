import { RetryResolver } from "../../api/retries/resolver.ts";
import { liveForkOf } from "../../projections/tasks/queries.ts";
import { retriesWorker } from "../../runtime/retries/retries.ts";
import type { AppFeature } from "../core/feature.ts";

export const retriesApp: AppFeature = {
  resolvers: [RetryResolver],
  bind: (scoped) => ({
    services: { liveForkOf: (id) => liveForkOf(scoped.readModels, id) },
    worker: () => retriesWorker(scoped),
  }),
};
