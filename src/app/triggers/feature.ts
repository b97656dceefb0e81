import { hooks } from "../../api/triggers/hooks.ts";
import { TriggerResolver } from "../../api/triggers/resolver.ts";
import {
  deliveriesProjection,
  triggerHistoryProjection,
  triggersProjection,
} from "../../projections/triggers/projection.ts";
import { triggerViews } from "../../projections/triggers/queries.ts";
import { TriggerCommands } from "../../runtime/triggers/commands.ts";
import { type TriggerDeps, triggerStreams } from "../../runtime/triggers/dependencies.ts";
import { triggerErasure } from "../../runtime/triggers/erasure.ts";
import { triggerJob } from "../../runtime/triggers/job.ts";
import { notifyOfPauses, triggerReactions } from "../../runtime/triggers/reactions.ts";
import { RestoredRuns } from "../../runtime/triggers/restores.ts";
import type { AppFeature } from "../core/feature.ts";

export const triggersApp: AppFeature = {
  projections: [triggersProjection, deliveriesProjection, triggerHistoryProjection],
  resolvers: [TriggerResolver],
  routes: { "/hooks": ({ services }) => hooks(services) },
  wire(app) {
    const deps: TriggerDeps = {
      ...app,
      ...triggerStreams(app),
      views: triggerViews(app.readModels),
      mustWithhold: async (taskId, subjectRef) =>
        (await Promise.all(app.wirings.map((wiring) => wiring.knowsForgotten?.(taskId, subjectRef)))).includes(true),
    };
    return {
      services: { triggers: new TriggerCommands(deps) },
      jobs: () => [triggerJob(deps)],
      reactions: async () => [...notifyOfPauses(deps, app.notifications), ...(await triggerReactions(deps))],
      erasure: triggerErasure(deps),
      originCheck: new RestoredRuns(app.log).check,
    };
  },
};
