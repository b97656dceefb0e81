import { namesIn } from "../../domain/log/streams.ts";
import { streamIn, tenantOfStream } from "../../domain/log/tenant.ts";
import { type Firing, triggerEvents } from "../../domain/triggers/events.ts";
import { deliveryStream, triggerStream } from "../../domain/triggers/streams.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import type { Log } from "../log/log.ts";
import { type OriginCheck, precedes, type RestoreMark } from "../restores/restores.ts";

/** What has been read of a trigger's stream. */
interface Runs {
  revision: number;
  /** Whether the trigger has caught up with its schedule or its source since the restore. */
  hasRun: boolean;
  lastTask: string | null;
  /** The tasks of the firings that the lost events may have held too. */
  tasks: Set<string>;
}

/** Tells which of the tasks that triggers start after a restore may have been started in the lost events too. */
export class RestoredRuns {
  private readonly runs = new Map<string, Runs>();
  private readonly lock = new KeyedLock();

  constructor(private readonly log: Log) {}

  readonly check: OriginCheck = async (mark, taskId, { trigger, stream }) => {
    if (trigger === null) return undefined;
    return stream === streamIn(tenantOfStream(stream), triggerStream(trigger))
      ? (await this.runsOf(mark, stream)).has(taskId)
      : precedes(this.log, mark, stream, 0);
  };

  /** A trigger's first run after a restore works from an old poll and old state, so it may repeat a lost run. */
  private runsOf(mark: RestoreMark, stream: string): Promise<ReadonlySet<string>> {
    return this.lock.run(stream, async () => {
      const runs = this.runs.get(stream) ?? { revision: -1, hasRun: true, lastTask: null, tasks: new Set<string>() };
      this.runs.set(stream, runs);
      for await (const page of this.log.pages(stream, runs.revision + 1)) {
        for (const stored of page) {
          const event = this.log.peek(triggerEvents, stored);
          const isOld = stored.position < mark.position;
          if (event.type === "TriggerFired") {
            // Of the old firings, only the last can still lack its task.
            if (isOld) runs.tasks.clear();
            if (isOld || (await this.firesAgain(mark, stream, event, runs))) runs.tasks.add(event.data.task);
            runs.lastTask = event.data.task;
            if (event.data.reason !== "deliveries" && !event.data.dequeued) runs.hasRun = true;
          }
          if (isOld) runs.hasRun = false;
          runs.revision = stored.revision;
        }
      }
      return runs.tasks;
    });
  }

  private async firesAgain(
    mark: RestoreMark,
    stream: string,
    { data }: Firing,
    { hasRun, lastTask, tasks }: Runs,
  ): Promise<boolean> {
    // A watcher's run takes what the one before it left over.
    if (data.dequeued && lastTask !== null && tasks.has(lastTask)) return true;
    if (data.reason !== "deliveries") return !hasRun || (data.instant ?? Infinity) <= mark.at;
    for (const delivery of data.deliveries)
      if (await precedes(this.log, mark, deliveryStream(namesIn(stream)[0], delivery), 0)) return true;
    return false;
  }
}
