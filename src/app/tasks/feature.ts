import { DamageResolver } from "../../api/admin/damage.ts";
import { AdminResolver } from "../../api/admin/resolver.ts";
import { EventResolver } from "../../api/events/resolver.ts";
import { CallActionFields, TaskActionFields } from "../../api/tasks/actions.ts";
import { ApprovalFields, ToolCallFields } from "../../api/tasks/call-fields.ts";
import { ToolCallOperations } from "../../api/tasks/call-operations.ts";
import { CompensationFields, TaskCompensationFields } from "../../api/tasks/compensation.ts";
import { EventTaskFields } from "../../api/tasks/event-fields.ts";
import { MessageFields, TaskFields } from "../../api/tasks/fields.ts";
import { TaskMutations } from "../../api/tasks/mutations.ts";
import { TaskQueries } from "../../api/tasks/queries.ts";
import { StageRunFields, TaskStageFields } from "../../api/tasks/stages.ts";
import { TaskSubscriptions } from "../../api/tasks/subscriptions.ts";
import { WorkingStateFields } from "../../api/tasks/working-state.ts";
import { runUserCode } from "../../infra/core/user-code.ts";
import { EventFanOut, EventFollower } from "../../projections/events/follow.ts";
import { eventsProjection } from "../../projections/events/projection.ts";
import { queueProjection } from "../../projections/queue/projection.ts";
import { tasksProjection } from "../../projections/tasks/projection.ts";
import { toolCallsProjection } from "../../projections/tool-calls/projection.ts";
import { TaskUpdates, taskFanOut } from "../../runtime/summary/task-updates.ts";
import { TaskFollower } from "../../runtime/task/follower.ts";
import { ToolExecutor } from "../../runtime/tools/executor.ts";
import { toolCallsFeature } from "../../runtime/tools/tool-call.ts";
import type { AppFeature } from "../core/feature.ts";
import { taskGauges } from "./gauges.ts";

export const tasksApp: AppFeature = {
  projections: [tasksProjection, toolCallsProjection, queueProjection, eventsProjection],
  resolvers: [
    TaskQueries,
    TaskMutations,
    TaskSubscriptions,
    TaskFields,
    MessageFields,
    WorkingStateFields,
    TaskStageFields,
    StageRunFields,
    TaskCompensationFields,
    CompensationFields,
    ToolCallOperations,
    ToolCallFields,
    ApprovalFields,
    TaskActionFields,
    CallActionFields,
    EventResolver,
    EventTaskFields,
    AdminResolver,
    DamageResolver,
  ],
  start(app) {
    const { feed, tasks, readModels, logger } = app;
    app.metrics.addGauges(taskGauges(app));
    const fanOuts = { tasks: taskFanOut(tasks, feed, logger), events: new EventFanOut(readModels, feed, logger) };
    return {
      bind: (scoped) => ({
        services: {
          follower: new TaskFollower(scoped.log, feed, scoped.tasks),
          taskUpdates: new TaskUpdates(scoped.tasks, feed, fanOuts.tasks),
          eventFollower: new EventFollower(scoped.readModels, fanOuts.events),
        },
        worker: (tracer) =>
          toolCallsFeature({
            ...scoped,
            tracer,
            executor: new ToolExecutor(scoped.clock, scoped.limits.toolResultBytes, runUserCode),
          }),
      }),
    };
  },
};
