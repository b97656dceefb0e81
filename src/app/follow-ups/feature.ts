import { FollowUpResolver } from "../../api/follow-ups/resolver.ts";
import { followUpsProjection } from "../../projections/follow-ups/projection.ts";
import { followUpViews } from "../../projections/follow-ups/queries.ts";
import { FollowUps } from "../../runtime/follow-ups/follow-ups.ts";
import { followUpJob } from "../../runtime/follow-ups/job.ts";
import type { AppFeature } from "../core/feature.ts";

export const followUpsApp: AppFeature = {
  projections: [followUpsProjection],
  resolvers: [FollowUpResolver],
  bind(scoped, { locks }) {
    const views = followUpViews(scoped.readModels);
    const followUps = new FollowUps({ ...scoped, locks }, views);
    return {
      services: { followUps },
      worker: () => ({ joinRun: () => ({ scope: () => ({ followUps }) }) }),
      jobs: () => [followUpJob(scoped, views)],
      erasure: { traces: async (ref) => ({ remove: (actor) => followUps.cancelUnder(ref, actor) }) },
    };
  },
};
