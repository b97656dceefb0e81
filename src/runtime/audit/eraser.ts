import { evolveOwner, type OwnerRecord, ownerEvents, requestErasure } from "../../domain/audit/subject.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { chunksOf } from "../../domain/core/lists.ts";
import { ownerStream } from "../../domain/log/streams.ts";
import { cancelForErasure, markErased } from "../../domain/task/lifecycle.ts";
import type { Command } from "../../domain/task/task.ts";
import { RunningJobs } from "../cluster/running-jobs.ts";
import { type Job, SCHEDULER } from "../cluster/scheduler.ts";
import type { Clock } from "../core/clock.ts";
import { withDeadline } from "../core/deadline.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import type { Logger } from "../core/logger.ts";
import { pause } from "../core/notifier.ts";
import { Aggregates } from "../log/aggregates.ts";
import { unlessTaskDamaged } from "../log/damage.ts";
import { KEY_CACHE_MS, type KeyStore } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import type { Dispatcher } from "../task/dispatcher.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { AuditViews } from "./ports.ts";

/** A feature's share in an erasure. Each member is safe to repeat. */
export interface Erasure {
  /** Stops whatever could start more work for the owner. */
  stop?(ownerRef: string, actor: Actor): Promise<void>;
  /**
   * A subject's key covers all that is about the subject. Tasks with no subject share streams with other tasks, so what
   * they left there has to be looked for. `taskIds` are those under a task's own key, and none for a subject.
   */
  traces?(ownerRef: string, taskIds: string[]): Promise<Traces>;
  /** Removes what this machine holds of a task outside the log. */
  removeLocal?(taskId: string): Promise<void>;
}

interface Traces {
  /** For the receipt. */
  memories?: number;
  /** Other keys that hold the same text. */
  keyRefs?: (string | undefined)[];
  remove?(actor: Actor): Promise<void>;
}

interface EraserDeps {
  log: Log;
  keyring: KeyStore;
  dispatcher: Dispatcher;
  deployment: () => Deployment;
  clock: Clock;
  audit: AuditViews;
  logger: Logger;
  erasures(): Erasure[];
}

const ERASURE: Actor = { id: "perdure:erasure" };
const TASKS_AT_ONCE = 20;
const KEYS_AT_ONCE = 100;
const RECEIPT_WAIT_MS = 20_000;

export function ownerStreams(deps: { log: Log; clock: Clock }): Aggregates<typeof ownerEvents, OwnerRecord> {
  return new Aggregates(deps, {
    catalog: ownerEvents,
    evolve: evolveOwner,
    encryptedFor: ({ ref }) => ref,
    headersOnly: true,
  });
}

/** Carries out the requested erasures. Each step is safe to repeat, so whoever finds an erasure unfinished finishes it. */
export class Eraser {
  private readonly owners: Aggregates<typeof ownerEvents, OwnerRecord>;
  private readonly lock = new KeyedLock();

  constructor(private readonly deps: EraserDeps) {
    this.owners = ownerStreams(deps);
  }

  /** Waits a limited time for an erasure to finish. */
  async awaitErasure(ref: string): Promise<void> {
    await withDeadline(this.deps.clock, RECEIPT_WAIT_MS, undefined, () => this.finish(ref)).catch((error) =>
      this.deps.logger.warn(
        { erasure: ref, cause: messageOf(error) },
        "An erasure is left for the scheduler to finish",
      ),
    );
  }

  private request(ref: string, actor: Actor): Promise<unknown> {
    return this.owners.execute(ownerStream(ref), actor, (record) => requestErasure(record, "request"));
  }

  jobs(): Job[] {
    const { audit, deployment, clock, log, logger } = this.deps;
    const runningJobs = new RunningJobs({ logger, clock });
    const retain = async () => {
      const { retentionMs } = deployment().audit;
      for (const ref of retentionMs === undefined ? [] : await audit.idleSince(clock.now() - retentionMs)) {
        // A damaged stream may hide a legal hold, so its subject is left alone.
        await log.unlessDamaged(() =>
          this.owners.execute(ownerStream(ref), SCHEDULER, (record) =>
            record?.held ? [] : requestErasure(record, "retention"),
          ),
        );
      }
    };
    const finishAll = async () =>
      Promise.all((await audit.unfinished()).map((ref) => runningJobs.run(`erasure ${ref}`, () => this.finish(ref))));
    return [
      { name: "erase idle subjects", everyMs: 10_000, run: retain },
      { name: "finish erasures", everyMs: 2000, run: finishAll },
    ];
  }

  private finish(ref: string): Promise<void> {
    const { keyring, audit } = this.deps;
    const erasures = this.deps.erasures();
    const stop = () => Promise.all(erasures.map((each) => each.stop?.(ref, ERASURE)));
    const stream = ownerStream(ref);
    return this.lock.run(ref, async () => {
      const record = await this.owners.load(stream);
      if (!record?.requestedAt) return;
      if (!record.keyDestroyed) {
        // First, so that nothing starts a task after the others have been cancelled.
        await stop();
        await this.onTasks(await audit.tasksOf(ref, true), cancelForErasure);
      }
      const wasThere = await keyring.destroy(ref);
      if (record.completedAt && !wasThere) return;
      await pause(this.deps.clock, KEY_CACHE_MS);
      const taskIds = await audit.tasksUnder(ref);
      const traces = await Promise.all(erasures.flatMap((each) => each.traces?.(ref, taskIds) ?? []));
      const memories = traces.reduce((sum, found) => sum + (found.memories ?? 0), 0);
      await this.owners.execute(stream, ERASURE, (each) =>
        each?.keyDestroyed ? [] : [{ type: "SubjectKeyDestroyed", data: { memories }, content: null }],
      );
      this.deps.log.shared.dropCaches();
      await stop();
      const tasks = await audit.tasksOf(ref, false);
      await this.onTasks(tasks, markErased, (id) => Promise.all(erasures.map((each) => each.removeLocal?.(id))));
      for (const found of traces) await found.remove?.(ERASURE);
      const keyRefs = new Set(traces.flatMap((found) => found.keyRefs ?? []).filter((other) => other !== undefined));
      keyRefs.delete(ref);
      for (const some of chunksOf([...keyRefs], KEYS_AT_ONCE))
        await Promise.all(some.map((other) => this.request(other, ERASURE).then(() => this.finish(other))));
      await audit.purged();
      await this.owners.execute(stream, ERASURE, (each) =>
        each?.completedAt ? [] : [{ type: "SubjectErased", data: { tasks: tasks.length }, content: null }],
      );
    });
  }

  private async onTasks(
    ids: string[],
    command: () => Command,
    after?: (id: string) => Promise<unknown>,
  ): Promise<void> {
    const { log, dispatcher } = this.deps;
    // A damaged task loses its rows when it is set aside, and its text with the key, like any other.
    const onTask = async (id: string) => {
      await unlessTaskDamaged(log, id, () =>
        dispatcher.execute(id, async () => ({ command: command(), actor: ERASURE })),
      );
      await after?.(id);
    };
    for (const some of chunksOf(ids, TASKS_AT_ONCE)) {
      await Promise.all(some.map(onTask));
    }
  }
}
