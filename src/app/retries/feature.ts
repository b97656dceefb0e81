import { RetryResolver } from "../../api/retries/resolver.ts";
import { retriesWorker } from "../../runtime/retries/retries.ts";
import type { AppFeature } from "../core/feature.ts";

export const retriesApp: AppFeature = {
  resolvers: [RetryResolver],
  bind: (scoped) => ({ worker: () => retriesWorker(scoped) }),
};
