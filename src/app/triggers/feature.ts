import { hooks } from "../../api/triggers/hooks.ts";
import { TriggerResolver } from "../../api/triggers/resolver.ts";
import { memoize } from "../../domain/core/memoize.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import {
  deliveriesProjection,
  triggerHistoryProjection,
  triggersProjection,
} from "../../projections/triggers/projection.ts";
import { triggerViews } from "../../projections/triggers/queries.ts";
import { listTriggers, TriggerCommands } from "../../runtime/triggers/commands.ts";
import { type AllTriggers, type TriggerDeps, triggerStreams } from "../../runtime/triggers/dependencies.ts";
import { triggerErasure } from "../../runtime/triggers/erasure.ts";
import { triggerJob } from "../../runtime/triggers/job.ts";
import { notifyOfPauses, triggerReactions } from "../../runtime/triggers/reactions.ts";
import { RestoredRuns } from "../../runtime/triggers/restores.ts";
import { carriesContinuity } from "../../runtime/triggers/runs.ts";
import { receiveWebhook } from "../../runtime/triggers/webhooks.ts";
import type { AppFeature, Scoped, Wiring } from "../core/feature.ts";

export const triggersApp: AppFeature = {
  projections: [triggersProjection, deliveriesProjection, triggerHistoryProjection],
  resolvers: [TriggerResolver],

  start(app) {
    const depsOf = memoize(
      (scoped: Scoped): TriggerDeps => ({
        ...scoped,
        ...triggerStreams(scoped, scoped.tasks.snapshots),
        locks: app.locks,
        views: triggerViews(scoped.readModels),
        mustWithhold: async (taskId, subjectRef) =>
          (await Promise.all(scoped.wirings.map((wiring) => wiring.knowsForgotten?.(taskId, subjectRef)))).includes(
            true,
          ),
      }),
    );
    const all: AllTriggers = {
      ...app,
      views: triggerViews(app.readModels),
      of: (tenantRef) => depsOf(app.servicesFor({ tenantRef })),
    };
    const wiring: Wiring = {
      routes: { "/hooks": (deps) => hooks(deps, (name, request) => receiveWebhook(all, name, request)) },
      jobs: () => [triggerJob(all)],
      reactions: async () => [...notifyOfPauses(all, app.notifications), ...(await triggerReactions(all))],
      erasure: triggerErasure(all),
      keepsHot: (task) => carriesContinuity(all.of(tenantOf(task)), task),
      originCheck: new RestoredRuns(app.log).check,
    };
    return {
      bind(scoped) {
        const deps = depsOf(scoped);
        const services = { triggers: new TriggerCommands(deps), listTriggers: () => listTriggers(deps, app.keyring) };
        return scoped.log.scope ? { services } : { ...wiring, services };
      },
    };
  },
};
