import type { Actor } from "../../domain/core/actor.ts";
import type { StreamHead } from "../../domain/log/envelope.ts";
import { type Command, decide, type Task } from "../../domain/task/task.ts";
import type { Clock } from "../core/clock.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { decideAndAppend } from "../log/conflicts.ts";
import { WrongRevisionError } from "../log/event-store.ts";
import { noSuchTask } from "./folding.ts";
import type { Change, TaskRepository } from "./repository.ts";

/** A claim that is stored in the same append that wakes a task, so that the task skips the queue. */
export interface Offer {
  claimed: Change;
  /** Called once the append has ended, either way. */
  settle(stored: boolean): void;
}

/** The worker in this process. */
export interface LocalWorker {
  offer(task: Task): Promise<Offer | undefined>;
  /** The task's stream has reached that revision. */
  notice(taskId: string, revision: number): void;
}

interface IssuedCommand {
  command: Command;
  actor: Actor;
  /** The id of the event that it follows from. A person's command follows from none. */
  cause?: string;
}

const newLocal = (): Dispatcher["local"] => ({});

/** Carries out commands on tasks. */
export class Dispatcher {
  /** This process's worker puts itself here, if there is one. */
  readonly local: { worker?: LocalWorker };

  constructor(
    private readonly tasks: TaskRepository,
    private readonly clock: Clock,
  ) {
    this.local = tasks.log.shared.get(newLocal);
  }

  /** Undefined when a task with that id exists already. A fork goes on from its parent's `head`. */
  create(change: Change, head: StreamHead | null = null): Promise<Task | undefined> {
    return this.tasks
      .exclusively(change.task.id, () => this.save(head, change))
      .catch((error) => (error instanceof WrongRevisionError ? undefined : Promise.reject(error)));
  }

  /** `prepare` may do the reading that the command needs. It runs again for each new state that is decided on. */
  execute(id: string, prepare: (task: Task) => Promise<IssuedCommand>, about: "task" | "call" = "task"): Promise<Task> {
    const attempt = async () => {
      const folded = await (about === "call" ? this.tasks.loadOfAnyAgent(id) : this.tasks.load(id));
      if (!folded) throw noSuchTask(id);
      const { command, actor, cause } = await prepare(folded.task);
      const decision = decide(folded.task, command, { now: this.clock.now(), actor }, this.tasks.log.redacted);
      if (decision.events.length === 0) return folded.task;
      const events = decision.events.map((event) => ({ ...event, cause }));
      return this.save(folded.head, { task: decision.task, events });
    };
    const busyMessage = `Task ${id} kept changing while the command was decided. Send it again.`;
    return this.tasks.exclusively(id, () => decideAndAppend(attempt, busyMessage));
  }

  private async save(head: StreamHead | null, change: Change): Promise<Task> {
    const offer = await this.local.worker?.offer(change.task);
    const whole = offer ? { task: offer.claimed.task, events: [...change.events, ...offer.claimed.events] } : change;
    try {
      await this.tasks.save(head, whole, COMMAND_DEADLINE_MS);
    } catch (error) {
      offer?.settle(false);
      throw error;
    }
    offer?.settle(true);
    this.local.worker?.notice(whole.task.id, whole.task.revision);
    return whole.task;
  }
}
