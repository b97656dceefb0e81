import { gatewayRoute } from "../../api/gateway/route.ts";
import { exchangesProjection } from "../../projections/gateway/projection.ts";
import { exchangesBy } from "../../projections/gateway/queries.ts";
import { Gateway } from "../../runtime/gateway/gateway.ts";
import { gatewayWorker } from "../../runtime/gateway/worker.ts";
import type { AppFeature } from "../core/feature.ts";

export const gatewayApp: AppFeature = {
  projections: [exchangesProjection],
  bind: (scoped, { tracer }) => ({
    services: { gateway: new Gateway({ ...scoped, tracer, exchangesBy: exchangesBy(scoped.readModels) }) },
    routes: { "/v1": gatewayRoute },
    worker: () => gatewayWorker,
  }),
};
