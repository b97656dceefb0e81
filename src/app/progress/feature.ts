import { ProgressFields, QuestionFields } from "../../api/progress/fields.ts";
import { ProgressSubscriptions } from "../../api/progress/resolver.ts";
import { TaskProgress } from "../../runtime/progress/progress.ts";
import type { AppFeature } from "../core/feature.ts";

export const progressApp: AppFeature = {
  resolvers: [ProgressSubscriptions, ProgressFields, QuestionFields],
  bind: (scoped, { feed, wholeLog: { deltas } }) => ({
    services: { progress: new TaskProgress({ ...scoped, feed, deltas }) },
  }),
};
