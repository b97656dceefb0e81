import { WorkflowFields, WorkflowStoryFields } from "../../api/workflows/fields.ts";
import { runUserCode } from "../../infra/core/user-code.ts";
import { workflowsWorker } from "../../runtime/workflows/worker.ts";
import type { AppFeature } from "../core/feature.ts";

export const workflowsApp: AppFeature = {
  resolvers: [WorkflowFields, WorkflowStoryFields],
  bind: (scoped) => ({ worker: (tracer) => workflowsWorker({ ...scoped, tracer, runUserCode }) }),
};
