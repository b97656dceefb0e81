import { endObservation } from "../../domain/gateway/feature.ts";
import type { WorkerFeature } from "../worker/feature.ts";

export const gatewayWorker: WorkerFeature = {
  joinRun: ({ observed }) =>
    observed ? { handlers: { endObservation: (unit) => unit.apply(endObservation()) } } : undefined,
};
