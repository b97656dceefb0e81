import { postgresBookmark } from "../infra/postgres/bookmark.ts";
import { ledgerViews } from "../projections/follow-ups/queries.ts";
import { dueNotifications } from "../projections/notifications/queries.ts";
import { cappedTasks } from "../projections/spend/queries.ts";
import { triggerViews } from "../projections/triggers/queries.ts";
import { Eraser } from "../runtime/audit/eraser.ts";
import { Sealer } from "../runtime/audit/sealer.ts";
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

/** The parts that act with no caller, and that the API also commands. */
export function backgroundParts(core: Core, worker: Worker | undefined) {
  const parts = {
    ...core,
    ...triggerStreams(core),
    dispatcher: new Dispatcher(core.tasks, worker, core.now),
    views: triggerViews(core.readModels),
  };
  return {
    ...parts,
    notifier: new Notifier(parts),
    consolidator: new Consolidator(parts),
    eraser: new Eraser(parts),
    sealer: new Sealer(parts, postgresBookmark(core.sql, core.log.store.logId, "seals")),
  };
}
export type Background = ReturnType<typeof backgroundParts>;

export function backgroundJobs(parts: Background): Job[] {
  const { readModels, notifier, sql, log } = parts;
  return [
    triggerJob(parts),
    ledgerJob(parts, ledgerViews(readModels)),
    releaseJob(parts, cappedTasks(readModels)),
    reactorJob(parts, postgresBookmark(sql, log.store.logId, "reactions"), async () => [
      ...notifier.reactions(),
      ...(await triggerReactions(parts)),
    ]),
    notifier.capsJob(),
    parts.consolidator.job(),
    ...parts.eraser.jobs(),
    ...parts.sealer.jobs(),
    parts.memories.embeddings.job(),
    notifier.job((now) => dueNotifications(readModels, now)),
  ];
}
