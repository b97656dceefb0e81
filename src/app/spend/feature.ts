import { SpendResolver } from "../../api/spend/resolver.ts";
import { spendCounters } from "../../infra/stores/postgres/spend-counters.ts";
import { spendProjection } from "../../projections/spend/projection.ts";
import { cappedTasks, loggedSpend } from "../../projections/spend/queries.ts";
import { SpendGuard, spendCapsOf } from "../../runtime/spend/guard.ts";
import { releaseJob } from "../../runtime/spend/release.ts";
import { spendWorker } from "../../runtime/spend/worker.ts";
import type { AppFeature } from "../core/feature.ts";

export const spendApp: AppFeature = {
  projections: [spendProjection],
  resolvers: [SpendResolver],
  start(app) {
    const { sql, readModels, wholeLog } = app;
    const guard = new SpendGuard({
      ...app,
      counters: spendCounters(sql),
      logged: (window) => loggedSpend(readModels, window),
      limitsOf: (tenantRef) => wholeLog.tenants.limitsOf(tenantRef),
    });
    return {
      bind(scoped) {
        const spend = spendCapsOf(guard, scoped.log.tenantRef);
        return {
          services: { spend },
          worker: () => spendWorker(spend),
          jobs: () => [releaseJob(scoped, cappedTasks(readModels))],
        };
      },
    };
  },
};
