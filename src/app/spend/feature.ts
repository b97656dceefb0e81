import { SpendResolver } from "../../api/spend/resolver.ts";
import { spendCounters } from "../../infra/stores/postgres/spend-counters.ts";
import { spendProjection } from "../../projections/spend/projection.ts";
import { cappedTasks, loggedSpend } from "../../projections/spend/queries.ts";
import { SpendGuard } from "../../runtime/spend/guard.ts";
import { releaseJob } from "../../runtime/spend/release.ts";
import { spendWorker } from "../../runtime/spend/worker.ts";
import type { AppFeature } from "../core/feature.ts";

export const spendApp: AppFeature = {
  projections: [spendProjection],
  resolvers: [SpendResolver],
  wire(app) {
    const { sql, readModels } = app;
    const spend = new SpendGuard({
      ...app,
      counters: spendCounters(sql),
      logged: (window) => loggedSpend(readModels, window),
    });
    return {
      services: { spend },
      worker: () => spendWorker(spend),
      jobs: () => [releaseJob(app, cappedTasks(readModels))],
    };
  },
};
