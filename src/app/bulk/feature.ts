import { BulkResolver } from "../../api/bulk/resolver.ts";
import { bulkActionsProjection } from "../../projections/bulk/projection.ts";
import { bulkViews } from "../../projections/bulk/queries.ts";
import { BulkActions } from "../../runtime/bulk/bulk-actions.ts";
import { bulkJob } from "../../runtime/bulk/job.ts";
import type { AppFeature } from "../core/feature.ts";

export const bulkApp: AppFeature = {
  projections: [bulkActionsProjection],
  resolvers: [BulkResolver],
  bind(scoped, app) {
    const views = bulkViews(scoped.readModels);
    // Only a caller who reaches all tenants can have started an action that has none.
    const servicesFor = (tenantRef: string | null) => app.servicesFor(tenantRef === null ? undefined : { tenantRef });
    return {
      services: { bulkActions: new BulkActions(scoped, views) },
      jobs: () => [bulkJob(scoped, views, servicesFor)],
    };
  },
};
