import { followUpEvents } from "../../domain/follow-ups/follow-up.ts";
import { logEvents } from "../../domain/log/events.ts";
import { deliveryStream, namesIn, RESTORES_STREAM, taskStream, triggerStream } from "../../domain/log/streams.ts";
import type { Caution } from "../../domain/task/call-events.ts";
import type { Task } from "../../domain/task/task.ts";
import { type Firing, triggerEvents } from "../../domain/triggers/events.ts";
import type { Origin } from "../../domain/triggers/saved-state.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import type { Position, StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import type { TaskRepository } from "../task/repository.ts";

type Restore = NonNullable<Caution["restore"]>;
type Mark = Restore & { position: Position };

/** What has been read of a trigger's stream. */
interface Runs {
  revision: number;
  /** Whether it has caught up with its schedule or its source since the restore. */
  hasRun: boolean;
  lastTask: string | null;
  /** The tasks of the firings that the lost events may have held too. */
  tasks: Set<string>;
}

/**
 * A restore loses what was logged after its backup, though the world keeps it. This tells which work the lost events
 * may have held. The latest restore decides, since whatever began before an earlier one began before it too.
 */
export class Restores {
  /** A worker logs a restore before it runs any task, and no process outlives one, so this is read once. */
  private latest: Mark | null | undefined;
  private readonly runs = new Map<string, Runs>();
  private readonly lock = new KeyedLock();

  constructor(
    private readonly log: Log,
    private readonly tasks: TaskRepository,
  ) {}

  /** The restore after which the task may be doing its work for the second time. */
  async affecting(task: Task): Promise<Restore | undefined> {
    if (this.latest === undefined) this.latest = await this.readLatest();
    const mark = this.latest;
    if (!mark) return undefined;
    // What cannot be read cannot be ruled out.
    const isAffected = (await this.log.unlessDamaged(() => this.reaches(mark, task, true))) ?? true;
    return isAffected ? { number: mark.number, at: mark.at } : undefined;
  }

  private async readLatest(): Promise<Mark | null> {
    let last: StoredEvent | undefined;
    for await (const page of this.log.pages(RESTORES_STREAM)) last = page.at(-1) ?? last;
    return last ? { number: last.revision + 1, at: this.log.peek(logEvents, last).at, position: last.position } : null;
  }

  /** `throughFollowUps` holds for one link only, or an agent that always adds another would never be trusted again. */
  private async reaches(mark: Mark, task: Task | undefined, throughFollowUps: boolean): Promise<boolean> {
    if (!task) return false;
    const { id, fork, delegation, origin } = task;
    if (await this.precedes(mark, taskStream(id), fork?.parent ? fork.parent.revision + 1 : 0)) return true;
    if (delegation.lineage) return this.reaches(mark, await this.find(delegation.lineage.root), throughFollowUps);
    if (fork?.parent) {
      const parent = await this.find(fork.parent.id);
      const hadEnded = parent?.life.ending && (await this.precedes(mark, taskStream(parent.id), parent.revision));
      return !hadEnded && this.reaches(mark, parent, throughFollowUps);
    }
    return origin !== null && this.wakes(mark, id, origin, throughFollowUps);
  }

  private async wakes(mark: Mark, id: string, origin: Origin, throughFollowUps: boolean): Promise<boolean> {
    const { trigger, stream, after = [] } = origin;
    for (const ended of after) if (await this.reaches(mark, await this.find(ended), throughFollowUps)) return true;
    if (trigger !== null && stream === triggerStream(trigger)) return (await this.runsOf(mark, stream)).has(id);
    if (trigger !== null) return this.precedes(mark, stream, 0);
    if (!throughFollowUps) return false;
    const stored = await this.log.storedAt({ stream, revision: 0 });
    const added = this.log.peek(followUpEvents, stored);
    if (stored.position < mark.position) return true;
    return added.type === "FollowUpAdded" && this.reaches(mark, await this.find(added.data.addedBy), false);
  }

  /** A trigger's first run after a restore works from old sightings and old state. */
  private runsOf(mark: Mark, stream: string): Promise<ReadonlySet<string>> {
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
    mark: Mark,
    stream: string,
    { data }: Firing,
    { hasRun, lastTask, tasks }: Runs,
  ): Promise<boolean> {
    // A watcher's run takes what the one before it left over.
    if (data.dequeued && tasks.has(lastTask ?? "")) return true;
    if (data.reason !== "deliveries") return !hasRun || (data.instant ?? Infinity) <= mark.at;
    for (const delivery of data.deliveries)
      if (await this.precedes(mark, deliveryStream(namesIn(stream)[0], delivery), 0)) return true;
    return false;
  }

  private async precedes(mark: Mark, stream: string, revision: number): Promise<boolean> {
    for await (const [stored] of this.log.pages(stream, revision, revision))
      return stored !== undefined && stored.position < mark.position;
    return false;
  }

  private async find(id: string): Promise<Task | undefined> {
    return (await this.tasks.load(id))?.task;
  }
}
