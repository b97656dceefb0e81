import { ComparisonResolver, StepPairFields } from "../../api/forks/comparison.ts";
import { ForkResolver } from "../../api/forks/forks.ts";
import { CallOriginalFields, OriginalFields } from "../../api/forks/originals.ts";
import { StepFields, TaskStepFields } from "../../api/forks/steps.ts";
import { StatisticsResolver } from "../../api/tasks/statistics.ts";
import { forksWorker } from "../../runtime/forks/worker.ts";
import type { AppFeature } from "../core/feature.ts";

export const forksApp: AppFeature = {
  resolvers: [
    ForkResolver,
    ComparisonResolver,
    StepPairFields,
    TaskStepFields,
    StepFields,
    CallOriginalFields,
    OriginalFields,
    StatisticsResolver,
  ],
  bind: (scoped) => ({ worker: () => forksWorker(scoped) }),
};
