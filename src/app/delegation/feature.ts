import { delegationWorker } from "../../runtime/delegation/handlers.ts";
import type { AppFeature } from "../core/feature.ts";

export const delegationApp: AppFeature = {
  bind: (scoped) => ({ worker: () => delegationWorker(scoped) }),
};
