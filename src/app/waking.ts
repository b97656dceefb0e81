import { postgresBookmark } from "../infra/postgres/bookmark.ts";
import { ledgerViews } from "../projections/follow-ups/queries.ts";
import { dueNotifications } from "../projections/notifications/queries.ts";
import { cappedTasks } from "../projections/spend/queries.ts";
import { triggerViews } from "../projections/triggers/queries.ts";
import type { Job } from "../runtime/cluster/scheduler.ts";
import { ledgerJob } from "../runtime/ledger/waker.ts";
import { reactorJob } from "../runtime/log/reactor.ts";
import { Consolidator } from "../runtime/memory/consolidation.ts";
import { Notifier } from "../runtime/notification/notifier.ts";
import { releaseJob } from "../runtime/spend/release.ts";
import { Dispatcher } from "../runtime/task/dispatcher.ts";
import { triggerJob } from "../runtime/trigger/keeper.ts";
import { triggerStreams } from "../runtime/trigger/parts.ts";
import { triggerReactions } from "../runtime/trigger/reactions.ts";
import type { Worker } from "../runtime/worker/worker.ts";
import type { Core } from "./core.ts";

/** The parts that start tasks with no caller: triggers, the ledger and what follows from the log. */
export function wakingParts(core: Core, worker: Worker | undefined) {
  const parts = {
    ...core,
    ...triggerStreams(core),
    dispatcher: new Dispatcher(core.tasks, worker, core.now),
    views: triggerViews(core.readModels),
  };
  return { ...parts, notifier: new Notifier(parts), consolidator: new Consolidator(parts) };
}
export type Waking = ReturnType<typeof wakingParts>;

export function wakingJobs(parts: Waking): Job[] {
  const { readModels, notifier, sql, log } = parts;
  return [
    triggerJob(parts),
    ledgerJob(parts, ledgerViews(readModels)),
    releaseJob(parts, cappedTasks(readModels)),
    reactorJob(parts, postgresBookmark(sql, log.store.logId), async () => [
      ...notifier.reactions(),
      ...(await triggerReactions(parts)),
    ]),
    notifier.capsJob(),
    parts.consolidator.job(),
    parts.memories.embeddings.job(),
    notifier.job((now) => dueNotifications(readModels, now)),
  ];
}
