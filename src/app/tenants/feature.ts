import { EventTenantField, TaskTenantField, TenantResolver } from "../../api/tenants/resolver.ts";
import { eventsProjection } from "../../projections/events/projection.ts";
import { Tenants } from "../../runtime/tenants/tenants.ts";
import type { AppFeature } from "../core/feature.ts";

export const tenantsApp: AppFeature = {
  resolvers: [TenantResolver, TaskTenantField, EventTenantField],
  start(app) {
    const logged = async () => {
      await app.readModels.reachHead(eventsProjection);
      return app.readModels.tenantsIn(eventsProjection);
    };
    const tenants = new Tenants({ ...app, logged });
    return {
      wholeLog: { tenants },
      bind: ({ log: { tenantRef } }) => ({
        services: { tenantLimits: async () => (tenantRef === null ? {} : tenants.limitsOf(tenantRef)) },
        concurrencyOf: async (ref) => (await tenants.limitsOf(ref)).concurrency,
      }),
    };
  },
};
