import { postgresCursor } from "../infra/stores/postgres/cursor.ts";
import { followUpViews } from "../projections/follow-ups/queries.ts";
import { dueNotifications } from "../projections/notifications/queries.ts";
import { cappedTasks } from "../projections/spend/queries.ts";
import { triggerViews } from "../projections/triggers/queries.ts";
import { Eraser } from "../runtime/audit/eraser.ts";
import { Sealer } from "../runtime/audit/sealer.ts";
import type { Job } from "../runtime/cluster/scheduler.ts";
import { followUpJob } from "../runtime/follow-ups/waker.ts";
import { reactorJob } from "../runtime/log/reactor.ts";
import { Consolidator } from "../runtime/memory/consolidation.ts";
import { NotificationSender } from "../runtime/notifications/sender.ts";
import { releaseJob } from "../runtime/spend/release.ts";
import { Dispatcher } from "../runtime/task/dispatcher.ts";
import { triggerStreams } from "../runtime/triggers/dependencies.ts";
import { triggerJob } from "../runtime/triggers/keeper.ts";
import { triggerReactions } from "../runtime/triggers/reactions.ts";
import type { Worker } from "../runtime/worker/worker.ts";
import type { Core } from "./core.ts";

/** The parts that act with no caller, and that the API also commands. */
export function backgroundParts(core: Core, worker: Worker | undefined) {
  const deps = {
    ...core,
    ...triggerStreams(core),
    dispatcher: new Dispatcher(core.tasks, worker, core.now),
    views: triggerViews(core.readModels),
  };
  return {
    ...deps,
    notifications: new NotificationSender(deps),
    consolidator: new Consolidator(deps),
    eraser: new Eraser(deps),
    sealer: new Sealer(deps, postgresCursor(core.sql, core.log.store.logId, "seals")),
  };
}
export type Background = ReturnType<typeof backgroundParts>;

export function backgroundJobs(deps: Background): Job[] {
  const { readModels, notifications, sql, log } = deps;
  return [
    triggerJob(deps),
    followUpJob(deps, followUpViews(readModels)),
    releaseJob(deps, cappedTasks(readModels)),
    reactorJob(deps, postgresCursor(sql, log.store.logId, "reactions"), async () => [
      ...notifications.reactions(),
      ...(await triggerReactions(deps)),
    ]),
    notifications.capsJob(),
    deps.consolidator.job(),
    ...deps.eraser.jobs(),
    ...deps.sealer.jobs(),
    deps.memories.embeddings.job(),
    notifications.job((now) => dueNotifications(readModels, now)),
  ];
}
