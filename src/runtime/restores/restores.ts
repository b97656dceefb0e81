import { followUpEvents } from "../../domain/follow-ups/follow-up.ts";
import { logEvents } from "../../domain/log/events.ts";
import { RESTORES_STREAM, taskStream } from "../../domain/log/streams.ts";
import type { Caution } from "../../domain/task/call-events.ts";
import type { Origin } from "../../domain/task/origin.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Position, StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import type { TaskRepository } from "../task/repository.ts";

type Restore = NonNullable<Caution["restore"]>;
export type RestoreMark = Restore & { position: Position };

/** Whether the lost events may have held the start of this task too. Undefined for an origin that it does not know. */
export type OriginCheck = (mark: RestoreMark, taskId: string, origin: Origin) => Promise<boolean | undefined>;

/**
 * A restore loses what was logged after its backup, though the world keeps it. This tells which work the lost events
 * may have held. The latest restore decides, since whatever began before an earlier one began before it too.
 */
export class Restores {
  /** A worker logs a restore before it runs any task, and no process outlives one, so this is read once. */
  private latest: RestoreMark | null | undefined;

  constructor(
    private readonly log: Log,
    private readonly tasks: TaskRepository,
    private readonly originChecks: () => OriginCheck[],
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

  private async readLatest(): Promise<RestoreMark | null> {
    let last: StoredEvent | undefined;
    for await (const page of this.log.pages(RESTORES_STREAM)) last = page.at(-1);
    return last ? { number: last.revision + 1, at: this.log.peek(logEvents, last).at, position: last.position } : null;
  }

  /** `throughFollowUps` holds for one link only, or an agent that always adds another would never be trusted again. */
  private async reaches(mark: RestoreMark, task: Task | undefined, throughFollowUps: boolean): Promise<boolean> {
    if (!task) return false;
    const { id, fork, delegation, origin } = task;
    if (await precedes(this.log, mark, taskStream(id), fork?.parent ? fork.parent.revision + 1 : 0)) return true;
    if (delegation.lineage) return this.reaches(mark, await this.find(delegation.lineage.root), throughFollowUps);
    if (fork?.parent) {
      const parent = await this.find(fork.parent.id);
      // A failed task that was in the backup may have been retried in the lost events too.
      if (parent?.retry?.fork === id) return this.reaches(mark, parent, throughFollowUps);
      const hadEnded =
        parent?.lifecycle.ending && (await precedes(this.log, mark, taskStream(parent.id), parent.revision));
      return !hadEnded && this.reaches(mark, parent, throughFollowUps);
    }
    return origin !== null && this.startedAgain(mark, id, origin, throughFollowUps);
  }

  private async startedAgain(
    mark: RestoreMark,
    id: string,
    origin: Origin,
    throughFollowUps: boolean,
  ): Promise<boolean> {
    const { trigger, stream, after = [] } = origin;
    for (const ended of after) if (await this.reaches(mark, await this.find(ended), throughFollowUps)) return true;
    for (const check of this.originChecks()) {
      const isAffected = await check(mark, id, origin);
      if (isAffected !== undefined) return isAffected;
    }
    if (trigger !== null || !throughFollowUps) return false;
    const stored = await this.log.storedAt({ stream, revision: 0 });
    const added = this.log.peek(followUpEvents, stored);
    if (stored.position < mark.position) return true;
    return added.type === "FollowUpAdded" && this.reaches(mark, await this.find(added.data.addedBy), false);
  }

  private async find(id: string): Promise<Task | undefined> {
    return (await this.tasks.load(id))?.task;
  }
}

/** Whether that event was logged before the mark. One that precedes a restore's mark was in the backup. */
export async function precedes(
  log: Log,
  mark: { position: Position },
  stream: string,
  revision: number,
): Promise<boolean> {
  const stored = await log.ofStream(stream, revision);
  return stored !== undefined && stored.position < mark.position;
}
